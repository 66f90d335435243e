// error: The thread map must cover its tile exactly
#include "estoc/tile/fragment.hpp"

using namespace estoc;

__global__ void kernel() { Fragment<float, striped_map({8, 8}, 128, 4)> tile; }
