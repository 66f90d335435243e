// error: Estoc needs C
// flags: -std=c++17 -gencode=arch=compute_90a,code=sm_90a
#include "estoc/launch_gemm.hpp"

using namespace estoc;
