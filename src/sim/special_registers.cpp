// The registers that PTX predefines, such as `%tid.x`.
#include "special_registers.hpp"

#include <unordered_map>

#include "machine.hpp"

namespace estoc::sim {
namespace {

constexpr Word multiprocessors = 132;

using Getter = Word (*)(const Warp&, unsigned lane);

const std::unordered_map<std::string_view, Getter>& scalar_specials() {
  static const std::unordered_map<std::string_view, Getter> getters{
      {"%laneid", [](const Warp&, unsigned lane) -> Word { return lane; }},
      {"%warpid", [](const Warp& warp, unsigned) -> Word { return warp.index; }},
      {"%lanemask_eq", [](const Warp&, unsigned lane) { return Word{1} << lane; }},
      {"%lanemask_lt", [](const Warp&, unsigned lane) { return low_mask(lane); }},
      {"%lanemask_le", [](const Warp&, unsigned lane) { return low_mask(lane + 1); }},
      {"%lanemask_ge", [](const Warp&, unsigned lane) { return ~low_mask(lane); }},
      {"%lanemask_gt", [](const Warp&, unsigned lane) { return ~low_mask(lane + 1); }},
      {"%cluster_ctarank", [](const Warp& warp, unsigned) -> Word { return warp.block.rank; }},
      {"%cluster_nctarank",
       [](const Warp& warp, unsigned) { return volume(warp.grid.launch.cluster); }},
      {"%dynamic_smem_size",
       [](const Warp& warp, unsigned) -> Word { return warp.grid.launch.shared_bytes; }},
      {"%total_smem_size",
       [](const Warp& warp, unsigned) -> Word {
         return warp.grid.kernel.static_shared_bytes + warp.grid.launch.shared_bytes;
       }},
      {"%reserved_smem_offset_1",
       [](const Warp& warp, unsigned) {
         return warp.block.shared_address(SharedLayout::scratch.begin);
       }},
      {"%is_explicit_cluster",
       [](const Warp& warp, unsigned) -> Word { return volume(warp.grid.launch.cluster) > 1; }},
      {"%nwarpid", [](const Warp&, unsigned) -> Word { return 64; }},
      {"%nsmid", [](const Warp&, unsigned) -> Word { return multiprocessors; }},
      {"%smid",
       [](const Warp& warp, unsigned) -> Word {
         const Dim3 size = warp.grid.launch.grid;
         const auto [x, y, z] = warp.block.position;
         return ((Word{z} * size.y + y) * size.x + x) % multiprocessors;
       }},
      {"WARP_SZ", [](const Warp&, unsigned) -> Word { return warp_size; }},
  };
  return getters;
}

using VectorGetter = Dim3 (*)(const Warp&, unsigned lane);

const std::unordered_map<std::string_view, VectorGetter>& vector_specials() {
  static const std::unordered_map<std::string_view, VectorGetter> getters{
      {"%tid",
       [](const Warp& warp, unsigned lane) {
         return position_in(warp.grid.launch.block, warp.index * warp_size + lane);
       }},
      {"%ntid", [](const Warp& warp, unsigned) { return warp.grid.launch.block; }},
      {"%ctaid", [](const Warp& warp, unsigned) { return warp.block.position; }},
      {"%nctaid", [](const Warp& warp, unsigned) { return warp.grid.launch.grid; }},
      {"%clusterid", [](const Warp& warp, unsigned) { return warp.cluster.position; }},
      {"%nclusterid", [](const Warp& warp, unsigned) { return warp.grid.clusters; }},
      {"%cluster_ctaid",
       [](const Warp& warp, unsigned) {
         return position_in(warp.grid.launch.cluster, warp.block.rank);
       }},
      {"%cluster_nctaid", [](const Warp& warp, unsigned) { return warp.grid.launch.cluster; }},
  };
  return getters;
}

}  // namespace

bool is_other_special(std::string_view name) {
  for (const std::string_view prefix : {"%clock", "%globaltimer", "%gridid", "%envreg", "%pm",
                                        "%aggr_smem", "%reserved_smem", "%current_graph"}) {
    if (name.starts_with(prefix)) return true;
  }
  return false;
}

Binding::Getter special_register(const Term& term) {
  const auto scalar = scalar_specials().find(term.name);
  if (scalar != scalar_specials().end() && term.component.empty()) return scalar->second;
  const auto vector = vector_specials().find(term.name);
  for (const auto& [component, member] :
       {std::pair{".x", &Dim3::x}, {".y", &Dim3::y}, {".z", &Dim3::z}}) {
    if (vector == vector_specials().end() || term.component != component) continue;
    return [getter = vector->second, axis = member](const Warp& warp, unsigned lane) -> Word {
      return getter(warp, lane).*axis;
    };
  }
  fail(Kind::malformed, "'", term.name, term.component, "' is not declared");
}

}  // namespace estoc::sim
