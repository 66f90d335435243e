// error: Tensor cores do not multiply float
#include "estoc/tile/mma.hpp"

using namespace estoc;

TiledMma<MmaAtom<float>, ProductShape{16, 8, 8}>::Sums sums;
