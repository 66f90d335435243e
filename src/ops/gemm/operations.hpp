// The GEMM operations of the manifest, and their specialisation to a problem's operands.
#pragma once

#include "estoc/gemm_manifest.hpp"
#include "estoc/kernel/gemm/launch.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// The kinds of problem and the forms of an operation that are kernels of their own, and that the
/// planner tries unasked only where they have been worth compiling.
struct Extras {
  enum Kind : unsigned char {
    aligned = 1,    ///< A plain product whose operands TMA can address.
    unaligned = 2,  ///< Any other plain one.
    narrow = 4,
    doubles = 8,    ///< float64 and complex128, under Hopper's loop.
    others = 16,    ///< Epilogues, groups, triangles, windows and other wide types.
    decoded = 32,   ///< The narrow ones with packed weights that are not sparse.
    promoted = 64,  ///< The narrow ones that promote.
  };

  int kinds = aligned | unaligned | narrow | others;
  bool scatters = false;  ///< It takes the orientation whose results are not contiguous.
  bool skews = false;     ///< It reads unaligned rows in place.
  bool deals = false;     ///< It reads a wide operand in place, by classes of K.
  bool fits = false;      ///< Its width and its cluster are fitted to the problem.
};

struct BuiltIn {
  GemmConfig config;
  Extras extras;
};

/// The operations that the manifest starts with, in its order.
const std::vector<BuiltIn>& built_ins();

struct InputTraits {
  GemmConfig::Input format = {};  ///< Its `scale_lines` are those of a whole block.
  int64_t matrices = 1;           ///< How many are distinct.
  bool direct = true;             ///< It is loaded as it is: by TMA, unless it is read `singly`.
  double straddling = 0;  ///< Under TMA: the share of lines that cross a multiple of 128 bytes.
  int skew_classes = 0;   ///< If not direct: how many classes `SkewedSource` needs, or 0 if unfit.
  int dealing_shift = 0;  ///< If lines run across K: their length modulo 8. See `dealing`.
  Packing packing = {};
  Other other = Other::given;
  bool lower = true;        ///< As in `SpreadParams`.
  bool conjugated = false;  ///< The main loop conjugates it.
  double repeats = 1;  ///< For windows: how often the matrix has each element that memory holds.

  /// Whether TMA can address every eighth K of it, so that `dealing` need not copy it.
  [[nodiscard]] bool splits_by_k() const { return direct && !format.k_major; }

  /// What memory holds for each element.
  [[nodiscard]] double bytes() const {
    constexpr int k = 4 * Packing::k_multiple;
    return packing.code == Code::none ? bytes_of(format.type)
                                      : double(packing.panel_bytes(k)) / (k * Packing::panel_lines);
  }
};

struct FusedTraits {
  double work = 0;       ///< As `Epilogue::State::work`, with the reductions' share.
  bool stages = true;    ///< A result passes through shared memory, as the kernel's D.
  int direct_bytes = 0;  ///< For each element, those of the matrices that leave from registers.
  std::vector<std::pair<Fold, int>> folds = {};  ///< Each with its axis.

  /// Only `FusedTile` reduces, or does without a D, and it needs a tile's whole sums.
  [[nodiscard]] bool needs_tiles() const { return !stages || !folds.empty(); }
};

struct WindowTraits {
  GemmConfig::Windows form;
  Loop loop;
  int64_t taps;
  int64_t channels;  ///< Of a group.
  bool grouped;
};

/// All that the choice of a kernel depends on, in the caller's orientation.
struct GemmTraits {
  GemmSize size;
  std::array<InputTraits, 2> inputs = {};
  DataType out_type = DataType::bf16;
  std::array<Store, 2> store = {};  ///< How `out` is best stored, and how its transpose is.
  double split_sectors = 0;         ///< The share of its lines that start inside 32 bytes.
  int c_bytes = 0;  ///< For each element, those of `c`, or of all matrices that an epilogue reads.
  std::optional<FusedTraits> fused = {};
  bool paired = false;
  Groups groups = Groups::none;  ///< Of K, they are the batches, and `size.k` is their mean.
  bool gathers = false;
  bool scatters = false;
  bool listed = false;  ///< The batches stand for a list's problems, by their mean size.
  int promotion = 0;
  bool whole = false;
  Spacing spacing = {};  ///< Of the inputs' copies. `size.k` counts its zeros.
  int parts = 1;         ///< Into which Hopper's loop would split the inputs.
  int triangle = 0;      ///< As in `FinishParams`.
  std::optional<WindowTraits> windows = {};

  /// For each element, those of the matrices that are stored.
  [[nodiscard]] int result_bytes() const {
    return !fused ? bytes_of(out_type)
                  : fused->direct_bytes + (fused->stages ? bytes_of(out_type) : 0);
  }

  /// The side whose weights are packed, or -1.
  [[nodiscard]] int packed_side() const {
    return inputs[0].packing.code != Code::none ? 0 : inputs[1].packing.code != Code::none ? 1 : -1;
  }

  [[nodiscard]] bool is_narrow() const {
    return packed_side() >= 0 || bits_of(inputs[0].format.type) == 8;
  }

  /// Whether it has triangles, or inputs of more than 16 bits.
  [[nodiscard]] bool is_scientific() const {
    return bytes_of(inputs[0].format.type) > 2 || parts > 1 || triangle != 0 ||
           inputs[0].other != Other::given || inputs[1].other != Other::given;
  }

  /// Whether it is a product of 16 bits with no epilogue, groups, triangle or windows.
  [[nodiscard]] bool is_plain() const { return !fused && !is_scientific() && !windows; }

  /// Whether TMA can address all three operands.
  [[nodiscard]] bool is_aligned() const {
    return inputs[0].direct && inputs[1].direct && std::min(store[0], store[1]) == Store::aligned;
  }

  /// Whether a batch axis may stand for classes of unaligned lines.
  [[nodiscard]] bool may_go_by_class() const {
    return !paired && groups == Groups::none && !listed && !is_narrow() && !is_scientific() &&
           !(fused && fused->needs_tiles());
  }

  /// With the inputs that such a loop loads: for Hopper's, any parts.
  [[nodiscard]] GemmTraits seen_by(Loop loop) const;

  /// The input that is the kernel's A. Its B is `kernel_a(!swap)`.
  [[nodiscard]] const InputTraits& kernel_a(bool swap) const { return inputs[swap ? 1 : 0]; }
};

/// An operation made ready for one problem.
struct GemmCandidate {
  const GemmOperation* operation;
  GemmConfig config;
  GemmGrid grid;
  double microseconds;
  bool dealt = false;  ///< The config and the grid are those of the classes: see `dealing`.

  [[nodiscard]] bool in_place() const { return config.skewed || dealt; }

  /// Whether it makes a whole copy of the caller's `a` (0) or `b` (1).
  [[nodiscard]] bool copies(const GemmTraits& traits, int side) const {
    const InputTraits& input = traits.inputs[side];
    if (in_place())
      return side != int{config.swap} && !(dealt ? input.splits_by_k() : input.direct);
    return !traits.seen_by(config.loop).inputs[side].direct;
  }
};

/// For an operation that has no config and no grid.
inline GemmCandidate untiled(const GemmOperation& operation, double microseconds) {
  return {&operation, {}, GemmGrid({}, {1, 1, 1, 1}, 1, 1), microseconds};
}

/// Whether the kernel's A can be read in place. B must then have K as its outer axis, and an
/// operand that TMA can address is never copied.
bool can_skew(const GemmTraits& traits, bool swap);

/// Fills in the fields that follow from the operands.
GemmConfig specialise(GemmConfig config, const GemmTraits& given, bool swap, bool skewed = false);

/// What the channels of one tap take of a line of windows.
int64_t channel_room(const GemmConfig& config, int64_t channels);

/// The size as that kernel sees it.
GemmSize kernel_size(const GemmTraits& traits, const GemmConfig& config);

}  // namespace estoc::ops
