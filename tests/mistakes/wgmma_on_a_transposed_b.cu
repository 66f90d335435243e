// error: A's columns must equal B's rows
#include "estoc/tile/wgmma.hpp"

using namespace estoc;

Wgmma<shared_tile(DataType::bf16, {64, 64}), shared_tile(DataType::bf16, {128, 64})>::Sums sums;
