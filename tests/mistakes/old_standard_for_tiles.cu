// error: Estoc needs C
// flags: -std=c++17 -arch=sm_80
#include "estoc/tile/copy.hpp"
