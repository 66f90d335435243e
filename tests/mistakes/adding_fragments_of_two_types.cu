// error: The fragment has another type of element
#include "estoc/tile/fragment_math.hpp"

using namespace estoc;

constexpr ThreadMap map = striped_map({32, 32}, 32);

__device__ void add(Fragment<float, map>& sums, const Fragment<bf16, map>& bias) { sums += bias; }
