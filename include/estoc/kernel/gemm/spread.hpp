// The kernel that copies an 8-bit operand into aligned lines along K, which is all that tensor
// cores take of 8 bits. It can also spread K out with zeros, so that no run spans two blocks or
// groups.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "estoc/tile/realign.hpp"

namespace estoc {

/// Which positions of a sector of the copy hold elements, and where its first lies in the operand.
struct SectorSource {
  int k;
  int first;
  int end;
};

ESTOC_DEVICE SectorSource sector_source(const SpreadParams& params, int position) {
  SectorSource found{0, 0, SpreadParams::sector};
  if (params.table != nullptr) {
    int group = 0;
    for (int count = params.groups; count > 1; count -= count / 2) {
      const int middle = group + count / 2;
      if (params.table->spans[middle].first / spread_k + middle <= position / spread_k)
        group = middle;
    }
    position -= group * spread_k;
    found.first = params.table->spans[group].first - position;
    found.end = params.table->spans[group].end - position;
  }
  const auto [block, inside] = params.spacing.room.divide(position);
  found.k = block * params.spacing.block.value + inside;
  found.end = lesser(found.end, lesser(int(params.spacing.block.value - inside),
                                       int(params.from.extents[3]) - found.k));
  return found;
}

/// A thread writes one sector. Neighbouring threads read neighbouring bytes or sectors.
ESTOC_DEVICE void spread_operand(const SpreadParams& params) {
  constexpr int sector = SpreadParams::sector;
  const uint32_t unit = blockIdx.x * SpreadParams::threads + threadIdx.x;
  const auto [slow, near] = params.near.divide(unit);
  const auto [matrix, far] = params.far.divide(slow);
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const uint32_t line = params.across_lines ? near : far;
  const uint32_t position = (params.across_lines ? far : near) * sector;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (outer >= params.to.extents[0]) return;

  const auto [k, first, end] = sector_source(params, position);
  const int64_t stride = params.from.strides[3];
  const uint8_t* from = &params.from.as<const uint8_t>()(outer, inner, line, k);
  Vector<Words, 2> all{};
  if (stride == 1 && first <= 0 && end >= sector && k >= 16 &&
      k + sector + 16 <= params.from.extents[3]) {
    const auto* aligned = reinterpret_cast<const Words*>(from - past_16(from));
    all = {shifted(aligned[0], aligned[1], past_16(from)),
           shifted(aligned[1], aligned[2], past_16(from))};
  } else {
    ESTOC_UNROLL
    for (int index = 0; index < sector; ++index) {
      const uint32_t byte = index >= first && index < end ? from[index * stride] : 0;
      all[index / 16][index / 4 % 4] |= byte << index % 4 * 8;
    }
  }
  Words* to = reinterpret_cast<Words*>(&params.to.as<uint8_t>()(outer, inner, line, position));
  to[0] = all[0];
  to[1] = all[1];
}

}  // namespace estoc
