"""A call of each kind whose blocks share something, or that takes a workspace, on real values.

They run on the GPU if there is one. Small ones suit the simulator, and large ones fill a GPU.
"""

import sys
from functools import partial

import torch

import estoc
from estoc import expr, linalg
from operands import KINDS
from solvers import as_tuple

DEVICE = KINDS[-1].device
ON_GPU = DEVICE == "cuda"
WORKLOADS = {}


def workload(make):
    WORKLOADS[make.__name__] = make
    return make


class Maker:
    def __init__(self, seed, is_large):
        self.generator, self.is_large = torch.Generator(DEVICE).manual_seed(seed), is_large

    def size(self, small, large):
        return large if self.is_large else small

    def normal(self, *shape, dtype=torch.bfloat16):
        return torch.randn(shape, generator=self.generator, device=DEVICE).to(dtype)

    def layer(self, small, large, dtype=torch.bfloat16):
        m, n, k = self.size(small, large)
        return self.normal(m, k, dtype=dtype), self.normal(n, k, dtype=dtype).T

    def images(self, count, channels, side):
        return self.normal(count, side, side, channels).movedim(-1, 1)


def make_calls(names, seed=0, is_large=ON_GPU):
    """Functions that take `out`, and give the same bits each time."""
    return {name: WORKLOADS[name](Maker(seed, is_large)) for name in names}


def bytes_of(results):
    """A view of each new result's memory."""
    return [one.view(-1).view(torch.uint8) for one in map(in_memory_order, as_tuple(results))]


def in_memory_order(tensor):
    return tensor.permute(sorted(range(tensor.ndim), key=tensor.stride, reverse=True))


def differ(found, expected):
    """A tensor, so that asking does not wait for the stream."""
    pairs = zip(bytes_of(found), bytes_of(expected), strict=True)
    return torch.stack([(one != other).any() for one, other in pairs]).any()


def by_operation(pattern, a, b, **overrides):
    """On the first such operation that this GPU has. The float32 result shows every bit."""
    keywords = {"out_dtype": torch.float32, **overrides}
    operations = estoc.manifest.operations(pattern)
    able = [one for one in operations if one.refusal(a, b, **keywords) is None]
    return partial(able[0].run if able else estoc.gemm, a, b, **keywords if able else {})


@workload
def stream_k(make):
    a, b = make.layer((300, 256, 512), (2304, 2304, 4096))
    return by_operation("*_stream", a, b, max_sms=make.size(6, 0))


@workload
def stream_k_of_all_threads(make):
    a, b = make.layer((128, 256, 512), (1664, 1664, 2048))
    return by_operation("*_mma_*_stream", a, b, max_sms=make.size(3, 0))


@workload
def split_in_a_cluster(make):
    return by_operation("*_splitcluster", *make.layer((64, 64, 512), (256, 512, 8192)), split_k=4)


@workload
def split_in_the_workspace(make):
    a, b = make.layer((64, 64, 512), (256, 320, 32768))
    return by_operation("*_splitworkspace", a, b, split_k=make.size(2, 32))


@workload
def dense(make):
    return partial(estoc.gemm, *make.layer((24, 40, 136), (2048, 4096, 512)))


@workload
def unaligned(make):
    return partial(estoc.gemm, *make.layer((33, 21, 131), (333, 555, 4097)))


@workload
def short_k(make):
    return partial(estoc.manifest.find("gemm_thin").run, *make.layer((33, 21, 7), (3001, 555, 19)))


@workload
def float32(make):
    return partial(estoc.gemm, *make.layer((40, 40, 256), (1024, 1024, 1024), torch.float32))


@workload
def tiny_batch(make):
    count = make.size(40, 50_000)
    run = estoc.manifest.find("gemm_tiny").run
    return partial(run, make.normal(count, 8, 8), make.normal(count, 8, 8))


@workload
def reductions(make):
    a, b = make.layer((70, 136, 64), (2048, 2048, 256))
    return partial(estoc.gemm, a, b, epilogue=lambda y: (expr.sum(y, 0), expr.argmax(y, 1)))


@workload
def groups(make):
    rows, side = make.size((90, 32), (3000, 512))
    ends = torch.tensor([rows // 9, rows // 9, rows // 2, rows - 5], device=DEVICE)
    return partial(estoc.grouped_gemm, make.normal(rows, side), make.normal(4, side, side), ends)


@workload
def fp8_blocks(make):
    a, b = make.layer((24, 40, 256), (1088, 1024, 2048))
    a = estoc.quantize(a, torch.float8_e4m3fn, (1, 128))
    return partial(estoc.gemm, a, estoc.quantize(b.T, torch.float8_e4m3fn, (128, 128)).T)


@workload
def int4_weights(make):
    a, b = make.layer((16, 64, 256), (16, 2560, 8192))
    return partial(estoc.gemm, a, estoc.pack_int4(b.clamp(-8, 7).to(torch.int8), b[::128]))


@workload
def triangle(make):
    a, b = make.layer((40, 24, 40), (700, 500, 700), torch.float64)
    return partial(estoc.trmm, a, b)


@workload
def small_solves(make):
    a = make.normal(make.size(9, 4000), 12, 12, dtype=torch.float32)
    return partial(linalg.solve_ex, a, a[..., :2].cos())


@workload
def large_cholesky(make):
    size = make.size(37, 700)
    a = make.normal(size, size, dtype=torch.float64)
    a.diagonal().fill_(size)
    return partial(linalg.cholesky_ex, a, max_shared_bytes=make.size(4096, None))


@workload
def lu_in_slabs(make):
    count, size = make.size((2, 80), (150, 300))
    return partial(linalg.lu_factor_ex, make.normal(count, size, size, dtype=torch.float32))


@workload
def lu_of_tall_panels(make):
    a = make.normal(*make.size((2100, 5), (30000, 40)), dtype=torch.float64)
    return partial(linalg.lu_factor_ex, a)


@workload
def qr_of_tall_panels(make):
    a = make.normal(*make.size((3000, 5), (30000, 40)), dtype=torch.float64)
    return partial(linalg.geqrf, a)


@workload
def convolution(make):
    x = make.images(*make.size((1, 64, 6), (16, 64, 56)))
    return partial(estoc.conv, x, make.images(64, 64, 3), padding=1)


@workload
def weight_gradient(make):
    shape = make.size((2, 24, 9), (16, 96, 28))
    x, dy, channels = make.images(*shape), make.images(*shape), shape[1]
    return partial(estoc.conv_grad_weight, x, (channels, 1, 3, 3), dy, padding=1, groups=channels)


@workload
def split_attention(make):
    heads, queries, keys = make.size((1, 20, 300), (8, 200, 4000))
    q, k, v = (make.normal(2, heads, length, 64) for length in (queries, keys, keys))
    return partial(estoc.attention, q, k, v, causal=True, splits=3, return_lse=True)


# docs/building.md says why racecheck cannot judge these.
MISJUDGED = ("float32", "fp8_blocks", "int4_weights", "triangle", "lu_in_slabs", "large_cholesky")

if __name__ == "__main__":  # For compute-sanitizer: each once, or those that are named.
    judged = [name for name in WORKLOADS if name not in MISJUDGED]
    for name in judged if sys.argv[1:] == ["--racecheck"] else sys.argv[1:] or WORKLOADS:
        print(name, flush=True)
        call = make_calls([name])[name]
        assert not differ(call(), call()), name
