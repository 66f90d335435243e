// The kernel that lays the weights out as a halo kernel's blocks hold them. A thread writes eight.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/conv/halo_params.hpp"

namespace estoc::convolution {

ESTOC_DEVICE void spread_halo_weights(const HaloWeightsParams& params) {
  const TensorView<const uint16_t, 6> filter = params.geometry.filter.as<const uint16_t>();
  const uint32_t index = blockIdx.x * params.threads + threadIdx.x;
  const auto [units, column] = params.width.divide(index);
  const auto [steps, unit] = params.line_units.divide(units);
  const auto [rows, across] = params.taps[2].divide(steps);
  const auto [chunks, down] = params.taps[1].divide(rows);
  const auto [slice, chunk] = params.chunks.divide(chunks);
  const uint32_t skipped =
      params.read_step > 0 ? 8 * unit - params.width.divide(8 * unit).remainder : 0;
  const Geometry& geometry = params.geometry;
  const auto [group, own] = geometry.written_channels.divide(
      params.cells ? column % 8 : slice * params.columns + skipped + column);
  Coord<6, int> at{int(group), int(own), 0, 0, int(down), int(across)};
  bool exists = group < filter.extents[0];
  if (params.cells) {
    // There is one group, so the quotient is a position in the cell's row.
    const Coord<2, int> position{int(column / 8), int(group)};
    at[0] = 0;
    exists = group < geometry.stride[2].value;
    ESTOC_UNROLL
    for (int axis = 1; axis < 3; ++axis) {
      const int place = params.first[axis - 1] + at[axis + 3];
      const int reach =
          position[axis - 1] - geometry.first[axis] - place * int(geometry.stride[axis].value);
      const auto [tap, rest] = geometry.dilation[axis].divide(greater(reach, 0));
      exists &= reach >= 0 && rest == 0 && tap < filter.extents[axis + 3];
      at[axis + 3] = int(tap);
    }
  }
  const uint32_t reads = geometry.read_channels.value;
  const uint32_t first =
      slice * params.read_step + 8 * (chunk * params.line_units.value + unit) - at[0] * reads;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (index >= params.units) return;
  using Unit = Vector<uint16_t, 8>;
  Unit& to = static_cast<Unit*>(params.weights)[index];
  at[2] = int(first);
  // Lanes lie a filter apart, so each load is 32 requests. Blocks that start early share the few
  // multiprocessors that are free, where eight times as many would take microseconds.
  if (params.thin.elements == 0 && filter.strides[2] == 1 && reads % 8 == 0 &&
      reinterpret_cast<uint64_t>(&filter[at]) % sizeof(Unit) == 0) {
    to = exists && first < reads ? reinterpret_cast<const Unit&>(filter[at]) : Unit{};
    return;
  }
  Unit weights;
  ESTOC_UNROLL
  for (uint32_t lane = 0; lane < 8; ++lane) {
    at[2] = int(first + lane);
    if (params.thin.elements > 0) {
      const auto [tap, read] = params.thin.weight(geometry, int(unit), int(lane));
      at[2] = int(read);
      at[5] = int(tap);
    }
    weights[lane] =
        isa::load_if(exists && uint32_t(at[2]) < reads && at[5] < filter.extents[5], &filter[at]);
  }
  to = weights;
}

}  // namespace estoc::convolution
