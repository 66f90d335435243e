// The simulator's public face: parse PTX, describe the memory that a kernel may touch, and run it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "estoc/sim_types.hpp"

namespace estoc::sim {

struct Program;
class AlignedBytes;

/// The memory of a module's `__device__` and `__constant__` variables. Copies share it.
class Variables {
 public:
  /// The bytes of the variable with that name in the PTX. Empty if there is none.
  [[nodiscard]] std::span<std::byte> find(std::string_view name) const;

  [[nodiscard]] AlignedBytes& storage() const { return *storage_; }

 private:
  friend class Module;
  explicit Variables(std::shared_ptr<const Program> program);

  std::shared_ptr<const Program> program_;
  std::shared_ptr<AlignedBytes> storage_;
};

struct Launch {
  Dim3 grid{};  ///< In blocks.
  Dim3 block{};
  Dim3 cluster{};
  unsigned shared_bytes = 0;  ///< Dynamic shared memory.
  /// Every parameter, each at its own alignment, as in a struct.
  std::span<const std::byte> parameters{};
  /// Global addresses are host pointers. Any access outside these regions is a fault.
  std::span<const Region> memory{};
  std::uint64_t seed = 0;  ///< Picks the schedule. The same seed gives the same run.
  /// At most this many blocks run together. Clusters start in index order, and a further one starts
  /// when those that run wait on global memory.
  unsigned resident_blocks = 132;
  /// This many warp instructions in a row that change no memory count as a deadlock.
  std::uint64_t step_limit = std::uint64_t{1} << 28;
  /// So do this many in which no warp exits, whatever they change.
  std::uint64_t exit_limit = std::uint64_t{1} << 34;
  /// Programmatic dependent launch: until one of its threads has run `griddepcontrol.wait`, a
  /// cluster may prefetch `memory`, but neither read nor write it.
  bool dependent = false;
  /// From `Module::new_variables`, to keep values between launches. Otherwise they start afresh.
  const Variables* variables = nullptr;
  /// Takes the text of each `printf`, which otherwise goes to the standard output.
  std::function<void(std::string_view)> print{};
  /// Called every few milliseconds. It may throw to stop the launch.
  std::function<void()> poll{};
};

/// One of a kernel's parameters.
struct Parameter {
  std::size_t offset = 0;  ///< In `Launch::parameters`.
  std::size_t bytes = 0;
  std::string_view type;  ///< As in PTX, such as "u64" or "f32". A struct is an array of "b8".
};

/// What a kernel asks of a launch.
struct KernelFacts {
  std::uint64_t static_shared_bytes = 0;
  std::uint64_t local_bytes = 0;     ///< Of each thread, without its calls.
  std::uint64_t max_threads = 1024;  ///< In a block.
  std::optional<Dim3> cluster;       ///< If the kernel states one.
};

/// Parsed PTX. It is immutable and cheap to copy, and many threads may launch from it at once.
class Module {
 public:
  /// Throws a `malformed` fault. An instruction that the simulator lacks faults only if it runs.
  explicit Module(std::string_view ptx);

  /// The names of the kernels, in alphabetical order.
  [[nodiscard]] std::vector<std::string> kernels() const;

  /// In their order. Throws a `misuse` fault if there is no such kernel.
  [[nodiscard]] const std::vector<Parameter>& parameters(std::string_view kernel) const;

  [[nodiscard]] KernelFacts facts(std::string_view kernel) const;

  /// With their initial values.
  [[nodiscard]] Variables new_variables() const { return Variables(program_); }

  /// Throws a `misuse` fault if a GPU would refuse to start this launch, as `launch` does.
  void check(std::string_view kernel, const Launch& launch) const;

  /// Runs the kernel to its end on the calling thread, or throws `Fault`.
  Statistics launch(std::string_view kernel, const Launch& launch) const;  // NOLINT(*-nodiscard)

 private:
  std::shared_ptr<const Program> program_;
};

/// A tiled tensor map, as `cuTensorMapEncodeTiled` takes it. Axis 0 is contiguous.
struct TiledTensor {
  static constexpr int max_rank = 5;

  const void* data = nullptr;
  int element_bytes = 0;
  int rank = 0;
  std::array<std::uint64_t, max_rank> extents{};
  std::array<std::uint64_t, max_rank> stride_bytes{};  ///< Entry 0 is not used.
  std::array<std::uint32_t, max_rank> box{};
  int swizzle_bytes = 0;  ///< 0, 32, 64 or 128.
  // With steps, it is an im2col map, as `cuTensorMapEncodeIm2col` takes it. `box` then has the
  // channels and the pixels of a load, and these have an entry for each spatial axis.
  std::array<int, 3> lower{};
  std::array<int, 3> upper{};
  std::array<std::uint32_t, 3> steps{};
};

/// An encoded tensor map, in the simulator's own format. It must be aligned to 64 bytes.
using TensorMapBytes = std::span<std::byte, 128>;

/// Throws a `misuse` fault for a tensor that the CUDA driver refuses.
void encode_tensor_map(TensorMapBytes map, const TiledTensor& tensor);

/// Points an encoded map at other data of the same layout.
void replace_tensor_map_address(TensorMapBytes map, const void* data);

}  // namespace estoc::sim
