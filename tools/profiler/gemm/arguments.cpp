// The tables of flags. The GEMMs share those for the operands and for the kernels.
#include "profiler/gemm/arguments.hpp"

#include <algorithm>

#include "profiler/gemm/epilogues.hpp"
#include "profiler/gemm/groups.hpp"
#include "profiler/text.hpp"
#include "profiler/triangle.hpp"

namespace estoc::profiler {
namespace {

using enum Argument::Kind;
using enum Argument::Role;
using Arguments = std::vector<Argument>;

const Argument raster_order{"raster_order", word, ignored, "the kernel orders its own tiles"};
const Argument swizzle_size{"swizzle_size", integer, ignored, raster_order.help};
const Argument use_pdl{"use_pdl", word, ignored, "from Hopper on, every launch is a dependent one"};
const Argument type_of_a{"runtime_input_datatype_a runtime-input-datatype::a", word, ignored,
                         "--A gives A's type"};
const Argument type_of_b{"runtime_input_datatype_b runtime-input-datatype::b", word, ignored,
                         "--B gives B's type"};

Arguments operand_arguments() {
  return {{"A", tensor, problem, "TYPE:LAYOUT, where * sweeps either; B's type or bf16, by rows"},
          {"B", tensor, problem, "The same; A's type, by columns"},
          {"C", tensor, problem, "The same, or void; as D"},
          {"D", tensor, problem, "The same; as C, or else the library's type for A and B, by rows"},
          {"alpha epilogue::alpha", scalar, problem, "The factor of A * B, such as 2 or 2+i-3; 1"},
          {"beta epilogue::beta", scalar, problem, "The factor of C; 0"}};
}

Arguments format_arguments() {
  Arguments all{
      {"scales", word, problem,
       "One for each tensor, row (of A, and column of B) or block; none, or for packed weights "
       "block",
       "none tensor row block"},
      {"block_k", integer, problem, "A block's length along K; 128, or for fe2m1 32"},
      {"precision", word, problem, "For f32 and fp8: full, fast or tf32; full", "full fast tf32"},
      {"sparse", word, problem, "Which operand is 2:4 sparse: none, a or b; none, or for spgemm a",
       "none a b"}};
  for (Argument& argument : all) argument.is_extra = true;
  return all;
}

/// The shared flags come between a GEMM's sizes and its other flags, and after those.
Arguments with_shared(Arguments all, const Arguments& others) {
  for (const Arguments& more : {operand_arguments(),
                                others,
                                kernel_arguments(),
                                {epilogue_argument(2)},
                                format_arguments()}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

}  // namespace

Arguments kernel_arguments() {
  Arguments all{
      {"op_class opcode-class", word, filter,
       "Only kernels of this class: tensorop, or simt for fused multiply-adds",
       "tensorop simt wmmatensorop wmma sptensorop"},
      {"accum accumulator-type", type, filter,
       "Only kernels that sum in this type: f32, a wider type's own, or s32 for 8-bit integers"}};
  const auto add_sides = [&](const std::string& name, const std::string& ending,
                             const std::string& alias, Argument::Role role,
                             const std::string& help) {
    for (const char* side : {"m", "n", "k"}) {
      all.push_back({text(name, "_", side, ending, " ", alias, "::", side), integer, role, help});
    }
  };
  add_sides("cta", "", "threadblock-shape", filter, "Only kernels whose tile has this side");
  add_sides("cluster", "", "cluster-shape", filter, "Only kernels whose cluster has this side");
  add_sides("cluster", "_fallback", "cluster-shape-fallback", ignored, "a cluster has one shape");
  all.push_back(
      {"stages threadblock-stages", integer, filter, "Only kernels with this many stages"});
  add_sides("warps", "", "warp-count", filter, "Only kernels with this many warps on that side");
  add_sides("inst", "", "instruction-shape", filter,
            "Only kernels whose instruction has this side");
  for (const char* names :
       {"min_cc minimum-compute-capability", "max_cc maximum-compute-capability"}) {
    all.push_back({names, integer, ignored,
                   "the GPU, or --compute-capability, decides which kernels can run"});
  }
  return all;
}

Argument epilogue_argument(int most_products) {
  std::vector<std::string> names;
  std::string choices;
  for (const NamedEpilogue& epilogue : named_epilogues()) {
    if (epilogue.products > most_products) continue;
    names.push_back(epilogue.name);
    choices += text(choices.empty() ? "" : " ", epilogue.name);
  }
  return {.names = "epilogue",
          .kind = word,
          .role = problem,
          .help = either(names),
          .choices = choices,
          .is_extra = true};
}

Arguments gemm_arguments() {
  return with_shared(
      {{"gemm_kind", word, filter, "universal, or gemm for the same; spgemm if sparse",
        "universal gemm planar_complex planar_complex_array spgemm grouped"},
       {"m problem-size::m", integer, size, "Rows of A and D; 1024"},
       {"n problem-size::n", integer, size, "Columns of B and D; 1024"},
       {"k problem-size::k", integer, size, "Columns of A and rows of B; 1024", "", 0}},
      {{"split_k_mode", word, filter,
        "parallel: parts meet in a second kernel. serial: in the first", "serial parallel"},
       {"split_k_slices", integer, setting, "The parts of K; the planner's choice for each kernel"},
       {"batch_count batch", integer, problem, "The number of products; 1"},
       raster_order,
       type_of_a,
       type_of_b,
       use_pdl,
       {"enable_sm90_mixed_dtype_shuffle_test", word, ignored, "weights are always packed"},
       swizzle_size});
}

Arguments sparse_gemm_arguments() {
  Arguments all = gemm_arguments();
  all.insert(std::ranges::find(all, "D", &Argument::names) + 1,
             {"E", tensor, ignored, "the metadata is packed with the sparse operand"});
  return all;
}

Arguments grouped_gemm_arguments() {
  return with_shared(
      {{"gemm_kind", word, ignored, "every problem of this operation is grouped"},
       {"m problem-size::m", integer, problem, "Rows of each A and D, for equal groups", "", 0},
       {"n problem-size::n", integer, problem, "Columns of each B and D", "", 0},
       {"k problem-size::k", integer, problem, "Columns of each A and rows of each B", "", 0},
       {"num_groups", integer, problem, "The number of equal groups"}},
      {type_of_a,
       type_of_b,
       raster_order,
       swizzle_size,
       use_pdl,
       {.names = "problem-sizes",
        .kind = custom,
        .role = problem,
        .help = "Each group's MxNxK, such as '[64x32x16][8x32x16]'",
        .read = read_sizes},
       {.names = "problem-sizes-file",
        .kind = custom,
        .role = problem,
        .help = "A file with a group's MxNxK on each line",
        .read = read_sizes_file}});
}

Arguments blas_arguments(Routine routine) {
  const Arguments own{
      {is_update(routine) ? "rank_k_kind" : text(name_of(routine), "_kind"), word, filter,
       "universal", "universal"},
      {"m problem-size::m", integer, size, "Rows of B and of the result; 1024"},
      {"n problem-size::n", integer, size, "Columns of the result; 1024"},
      {"k problem-size::k", integer, size, "Columns of A; 1024", "", 0},
      {"A", tensor, problem,
       "TYPE:LAYOUT, where * sweeps either; the others' type, or f32, or cf32 if hermitian; by "
       "columns"},
      {"B", tensor, problem,
       is_update(routine) ? "The same; as A" : "The same; A's type, by columns"},
      {routine == Routine::trmm ? "D" : "C", tensor, problem,
       "The same, for the result; A's type, by columns"},
      side_argument(),
      fill_argument(),
      diagonal_argument(),
      {"blas_mode", word, problem, "symmetric, or hermitian for conjugate transposes; symmetric",
       "symmetric hermitian"}};
  const std::string order =
      routine == Routine::trmm ? "m n A side_mode fill_mode diag_type B D"
      : routine == Routine::symm
          ? "m n A B C side_mode fill_mode blas_mode"
          : text("n k A ", takes_b(routine) ? "B " : "", "C fill_mode blas_mode");
  const Arguments of_gemm = gemm_arguments();
  Arguments all{own.front()};
  for (const std::string& name : split(order, ' ')) all.push_back(*find_argument(own, name));
  for (const char* name : {"alpha", "beta", "split_k_slices", "batch_count"}) {
    Argument& added = all.emplace_back(*find_argument(of_gemm, name));
    if (routine == Routine::trmm && added.name() == "beta")
      added = {added.names, scalar, ignored, "a triangular product has no C"};
  }
  std::ranges::copy(kernel_arguments(), std::back_inserter(all));
  all.push_back(*find_argument(of_gemm, "precision"));
  return all;
}

}  // namespace estoc::profiler
