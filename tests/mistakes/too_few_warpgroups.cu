// error: The sums do not fit in a thread's registers
#include "estoc/tile/wgmma.hpp"

using namespace estoc;

Wgmma<shared_tile(DataType::bf16, {128, 64}), shared_tile(DataType::bf16, {64, 256})>::Sums sums;
