// error: The fragment has another type of element. Use convert
#include "estoc/tile/copy.hpp"

using namespace estoc;

__global__ void kernel(TensorView<bf16, 2> view) {
  constexpr ThreadMap map = striped_map({32, 32}, 128);
  global_tiles<map>(view, {}).store(Fragment<float, map>{});
}
