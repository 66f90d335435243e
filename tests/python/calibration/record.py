"""Records every case on an H100: `python3 -m calibration.record`, in tests/python.

It needs only NumPy and the CUDA driver. `--raw FILE.npz` also keeps the outputs themselves.
"""

import argparse
import ctypes
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np

from . import copies, products, scalars
from .case import DIGESTS, HEADER, SHARED_BYTES

CASES = [*scalars.cases(), *products.cases(), *copies.cases()]


def module_text():
    return HEADER + "".join(case.entry(f"k{index}") for index, case in enumerate(CASES))


class Gpu:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.module = c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", byref(self.module), module_text().encode())

    def call(self, name, *args):
        if (status := getattr(self.driver, name)(*args)) != 0:
            raise RuntimeError(f"{name} failed with {status}")

    def upload(self, array):
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(array.nbytes))
        self.call("cuMemcpyHtoD_v2", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return address

    def encode(self, tensor_map, case, array, address):
        def reversed_as(kind, values):
            return (kind * len(values))(*values[::-1])

        data_type = {1: 0, 2: 1, 4: 2, 8: 4}[array.itemsize]
        extents, strides = (
            reversed_as(c_uint64, array.shape),
            reversed_as(c_uint64, array.strides[:-1]),
        )
        box, steps = reversed_as(c_uint32, case.box), reversed_as(c_uint32, [1] * array.ndim)
        swizzle = [0, 32, 64, 128].index(case.swizzle)
        tensor = data_type, array.ndim, address, extents, strides
        self.call("cuTensorMapEncodeTiled", tensor_map, *tensor, box, steps, 0, swizzle, 0, 0)

    def run(self, index, case):
        given, out = case.arrays()
        addresses = [self.upload(given), self.upload(out)]
        room = ctypes.create_string_buffer(256)
        tensor_map = c_void_p(-(-ctypes.addressof(room) // 128) * 128)
        if case.box:
            self.encode(tensor_map, case, given, addresses[case.stores])
        kernel = c_void_p()
        self.call("cuModuleGetFunction", byref(kernel), self.module, f"k{index}".encode())
        args = (c_void_p * 3)(tensor_map, *map(ctypes.addressof, addresses))
        shape = case.blocks, 1, 1, case.threads, 1, 1
        self.call("cuLaunchKernel", kernel, *shape, SHARED_BYTES, None, args, None)
        self.call("cuMemcpyDtoH_v2", c_void_p(out.ctypes.data), addresses[1], c_size_t(out.nbytes))
        for address in addresses:
            self.call("cuMemFree_v2", address)
        return out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raw")
    options = parser.parse_args()
    gpu, outputs = Gpu(), {}
    try:
        for index, case in enumerate(CASES):
            outputs[case.name] = gpu.run(index, case)
    finally:
        if options.raw:
            np.savez_compressed(options.raw, **outputs)
    DIGESTS.write_text(
        "".join(f"{case.digest(outputs[case.name])} {case.name}\n" for case in CASES)
    )


if __name__ == "__main__":
    main()
