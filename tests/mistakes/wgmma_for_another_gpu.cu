// error: wgmma needs the flag -gencode=arch=compute_90a,code=sm_90a
// flags: -std=c++20 -arch=sm_80
#include "estoc/tile/wgmma.hpp"

using namespace estoc;

Wgmma<shared_tile(DataType::bf16, {64, 64}), shared_tile(DataType::bf16, {64, 64})>::Sums sums;
