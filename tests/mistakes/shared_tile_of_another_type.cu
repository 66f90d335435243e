// error: The iterator's element must be of the SharedTile's type
#include "estoc/tile/regular_iterator.hpp"

using namespace estoc;

constexpr ThreadMap map = striped_map({64, 64}, 128, 8);
constexpr SharedTile tile = shared_tile(DataType::bf16, {64, 64});

__global__ void clear() { RegularTileIterator<f16, map, tile>(0U).store(Fragment<f16, map>{}); }
