"""A user's script: it checks each part of the package, and prints which files it used."""

import json
import re
from pathlib import Path

import numpy as np

import estoc

random = np.random.default_rng(0)
a = random.integers(-4, 5, (37, 50)).astype(np.float16)
b = random.integers(-4, 5, (50, 21)).astype(np.float16)
np.testing.assert_array_equal(estoc.gemm(a, b), a.astype(float) @ b.astype(float))
np.testing.assert_raises_regex(estoc.Error, "a is 37x50 but b is 37x50", estoc.gemm, a, a)

layout = estoc.layout.compose(estoc.Layout("(4,6):(6,1)"), estoc.Layout("6:4"))
assert [layout(i) for i in range(6)] == list(range(6))

source = """
#include <cuda_fp16.h>
#include "estoc/core/formats.hpp"
#include "estoc/core/math.hpp"
extern "C" __global__ void twice(__half* x) { x[threadIdx.x] += x[threadIdx.x]; }
"""
values = np.arange(32, dtype=np.float16)
estoc.sim.launch(source, "twice", 1, 32, [values])
np.testing.assert_array_equal(values, 2 * np.arange(32))

mapped = re.findall(r"/.*/lib(?:nvrtc|estoc).*", Path("/proc/self/maps").read_text())
try:  # A clash with a CUDA header makes the compiler say where that is.
    estoc.sim.compile("namespace __half {}\n#include <cuda_fp16.h>")
except estoc.Error as error:
    headers = re.findall(r"^(/.*/cuda_\w+\.h)\(", str(error), re.MULTILINE)
print(json.dumps({"files": sorted({*mapped, *headers}), "include": estoc.include_dir()}))
