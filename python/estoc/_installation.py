"""Finds what is installed with the package: its C++ headers, and NVRTC in NVIDIA's wheels."""

import os
import sys

PACKAGE = os.path.dirname(__file__)


def include_dir() -> str:
    """Return the folder to give a compiler's -I, so that it finds <estoc/launch_gemm.hpp>."""
    return os.path.join(PACKAGE, "include")


def load_nvrtc() -> None:
    """The loader finds NVIDIA's wheels only beside this one, but pip accepts any on sys.path."""
    beside = os.path.dirname(PACKAGE)
    for folder in (beside, *sys.path):
        library = os.path.join(folder, "nvidia/cu13/lib/libnvrtc.so.13")
        header = os.path.join(folder, "nvidia/cu13/include/cuda_fp16.h")
        if folder == beside and os.path.exists(library):
            return
        if os.path.exists(library) and os.path.exists(header):
            import ctypes

            ctypes.CDLL(library)
            return


# A build folder keeps the NVRTC that it was linked with. Its headers are a link to the sources.
if not os.path.islink(include_dir()):
    load_nvrtc()
