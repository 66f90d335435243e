// Layouts compile under nvcc without a warning: as constants, as parameters and on the host.
#include "estoc/core/layout_partition.hpp"
#include "estoc/host/layout_picture.hpp"

namespace estoc::testing {

constexpr Layout tile = parse_layout("Sw<3,3,3> o (64,64):(64,1)");
constexpr Layout shares = partition(tile, Layout::row_major(16, 8), Layout::row_major(1, 8));
static_assert(bank_conflicts(shares, {.element_bytes = 2, .vector = 8}) == 0);

__global__ void gather(const float* from, float* to, const __grid_constant__ Layout source) {
  to[offset_in<shares>(threadIdx.x, blockIdx.x)] = from[coalesce(source)(int64_t{threadIdx.x})];
}

std::string gather_and_draw(const float* from, float* to, const Layout& source) {
  gather<<<32, 128>>>(from, to, divide(source, 128));
  return picture(source).svg();
}

}  // namespace estoc::testing
