"""Where the build leaves the library with BLAS's Fortran symbols."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("ESTOC_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()
SHIM = BUILD / "lib/libestoc_blas.so"
