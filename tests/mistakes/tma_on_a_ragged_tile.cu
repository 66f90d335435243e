// error: TMA moves whole panels
#include "estoc/tile/tma.hpp"

using namespace estoc;

__global__ void store(const __grid_constant__ StoreMap map) {
  tma_store<shared_tile(DataType::bf16, {8, 12})>(map, {0, 0}, isa::dynamic_shared());
}
