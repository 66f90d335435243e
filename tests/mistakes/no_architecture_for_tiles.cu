// error: Compile for compute capability 8.0 or later
// flags: -std=c++20
#include "estoc/tile/copy.hpp"

using namespace estoc;

constexpr ThreadMap map = striped_map({32, 32}, 128, 4);

__global__ void load(TensorView<const float, 2> from) {
  copy_async(global_tiles<map, 1, 4>(from, {}),
             RegularTileIterator<float, map, shared_tile(DataType::f32, {32, 32})>(0U));
}
