// What the simulator is told and what it answers: sizes, memory, faults and statistics.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "estoc/error.hpp"

namespace estoc::sim {

/// What went wrong. `what()` starts with the kind and says where: source line, block and warp.
class ESTOC_API Fault : public Error {
 public:
  enum class Kind : std::uint8_t {
    out_of_bounds,
    misaligned,
    uninitialised,
    race,
    deadlock,
    misuse,
    unsupported,
    malformed,  ///< The text is not PTX.
  };

  Fault(Kind fault_kind, const std::string& text);

  /// "out-of-bounds", or the like.
  [[nodiscard]] const char* kind_name() const;

  Kind kind;
};

/// Global memory that a kernel may touch: the elements of a strided view, and not the gaps between
/// them. Axes that overlap each other stand for their bounding range. Regions may overlap.
struct Region {
  static constexpr int max_rank = 8;

  const void* base = nullptr;  ///< The element whose indices are all zero.
  int element_bytes = 1;
  int rank = 0;
  std::array<std::int64_t, max_rank> extents{};
  std::array<std::int64_t, max_rank> strides{};  ///< In elements; may be zero or negative.
  bool writable = true;

  static Region dense(const void* base, std::size_t bytes, bool writable = true) {
    return {base, 1, 1, {static_cast<std::int64_t>(bytes)}, {1}, writable};
  }
};

struct Dim3 {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

/// The accesses of one kind that one source line makes, summed over the launch.
struct AccessCost {
  std::string place;  ///< The file and line, with the calls that it was inlined into.
  std::string opcode;
  std::uint64_t executions = 0;  ///< By whole warps.
  /// Passes over the banks of shared memory, or sectors of 32 bytes in global memory.
  std::uint64_t used = 0;
  std::uint64_t needed = 0;  ///< The same, if the addresses lay as well as they could.
};

struct Statistics {
  std::uint64_t warp_instructions = 0;
  /// Only the lines that use more than they need, the worst first.
  std::vector<AccessCost> bank_conflicts{};
  std::vector<AccessCost> uncoalesced{};
};

}  // namespace estoc::sim
