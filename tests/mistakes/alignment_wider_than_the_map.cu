// error: The alignment must divide the length of the thread map's vectors
#include "estoc/tile/copy.hpp"

using namespace estoc;

__global__ void kernel(TensorView<float, 2> view) {
  global_tiles<striped_map({32, 32}, 128), 1, 4>(view, {});
}
