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
  const auto [group, own] =
      params.geometry.written_channels.divide(slice * params.columns + skipped + column);
  const uint32_t reads = params.geometry.read_channels.value;
  const uint32_t first =
      slice * params.read_step + 8 * (chunk * params.line_units.value + unit) - group * reads;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (index >= params.units) return;
  Vector<uint16_t, 8> weights;
  ESTOC_UNROLL
  for (uint32_t lane = 0; lane < 8; ++lane) {
    const auto [tap, read] = params.thin.elements > 0
                                 ? params.thin.weight(params.geometry, int(unit), int(lane))
                                 : Divisor::Result{across, first + lane};
    weights[lane] =
        isa::load_if(group < filter.extents[0] && read < reads && tap < filter.extents[5],
                     &filter(group, own, read, 0, down, tap));
  }
  static_cast<Vector<uint16_t, 8>*>(params.weights)[index] = weights;
}

}  // namespace estoc::convolution
