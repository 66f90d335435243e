// Which weight joins an element of a job's units to one of its columns.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/conv/patch_params.hpp"

namespace estoc::convolution {

/// An element of a job's units, or a column: where it lies from its cell's corner, and its channel.
struct Terminal {
  Coord<3, int> place;
  Divisor::Result channel;  ///< The group, and the channel in it.
  bool exists;

  ESTOC_DEVICE static Terminal read(const Geometry& geometry, const PatchLayout& layout, int slice,
                                    int job, int unit, int element) {
    const bool listed = unit < layout.lengths[job];
    uint32_t rest = layout.offsets[listed ? job * layout.job_units + unit : 0];
    Coord<3, int> place{};
    ESTOC_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto [whole, more] = layout.pitches[axis + 1].divide(rest);
      place[axis] = int(whole) * (axis == 2 ? layout.advance[3] : 1) - layout.lead[axis + 1];
      rest = more;
    }
    const auto [position, own] = layout.channels.divide(8 * rest + element);
    place[2] += int(position);
    return {place, geometry.read_channels.divide(slice * layout.read_step + own), listed};
  }

  ESTOC_DEVICE static Terminal written(const Geometry& geometry, const PatchLayout& layout,
                                       int slice, PatchColumn column) {
    const auto channel =
        geometry.written_channels.divide(slice * layout.written_step + column.channel);
    return {{column.place[0], column.place[1], column.place[2]},
            channel,
            column.channel != PatchColumn::none && channel.quotient < geometry.filter.extents[0]};
  }
};

/// Calls `action` with the weight's place in the filter, if there is one.
ESTOC_DEVICE void with_weight(const Geometry& geometry, const Terminal& read,
                              const Terminal& written, const auto& action) {
  bool joined = read.exists && written.exists && read.channel.quotient == written.channel.quotient;
  Coord<6, int> at{int(written.channel.quotient), int(written.channel.remainder),
                   int(read.channel.remainder)};
  ESTOC_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const int position = geometry.transposed ? written.place[axis] : read.place[axis];
    const int place = written.place[axis] + read.place[axis] - position;
    const int reach = position - geometry.first[axis] - place * int(geometry.stride[axis].value);
    const auto [tap, rest] = geometry.dilation[axis].divide(greater(reach, 0));
    joined &= reach >= 0 && rest == 0 && tap < uint32_t(geometry.filter.extents[axis + 3]);
    at[axis + 3] = int(tap);
  }
  if (joined) action(at);
}

/// The kernel that lays the weights out as each slice's blocks hold them. A thread writes one.
ESTOC_DEVICE void spread_weights(const PatchWeightsParams& params) {
  const Geometry& geometry = params.geometry;
  const PatchLayout& layout = params.layout;
  const uint32_t index = blockIdx.x * params.threads + threadIdx.x;
  const auto [units, column] = params.job_columns.divide(index / 8);
  const auto [jobs, unit] = params.job_units.divide(units);
  const auto [slice, job] = params.jobs.divide(jobs);
  const uint16_t* from = nullptr;
  with_weight(geometry, Terminal::read(geometry, layout, slice, job, unit, index % 8),
              Terminal::written(geometry, layout, slice,
                                layout.columns[job * params.job_columns.value + column]),
              [&](Coord<6, int> at) { from = &geometry.filter.as<const uint16_t>()[at]; });
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (index < params.elements)
    static_cast<uint16_t*>(params.weights)[index] = from != nullptr ? *from : 0;
}

}  // namespace estoc::convolution
