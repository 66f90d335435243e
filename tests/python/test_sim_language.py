"""Ordinary CUDA in the simulator: the maths library, CUDA's headers and other architectures."""

import math

import numpy as np
import pytest

from estoc import sim


def run(body, *arrays, before="", grid=1, block=32, architecture=90, **options):
    """The body finds the arrays as `a`, `b` and so on, and the thread's index as `i`."""
    names = {"float16": "__half", "float32": "float", "float64": "double", "int32": "int"}
    parameters = ", ".join(
        f"{names[x.dtype.name]}* {n}" for x, n in zip(arrays, "abcd", strict=False)
    )
    source = f"""{before}
      extern "C" __global__ void k({parameters}) {{
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body}
      }}"""
    sim.launch(sim.compile(source, architecture=architecture), "k", grid, block, arrays, **options)


UNARY = """acos asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10
    log1p log2 sin sinh sqrt tan tanh trunc"""
MATHS = {
    f"{name}(x)": getattr(np, name, None) or np.vectorize(getattr(math, name))
    for name in UNARY.split()
} | {
    "tgamma(x)": np.vectorize(math.gamma),
    "lgamma(x + 2)": lambda x: np.vectorize(math.lgamma)(x + 2),
    "rsqrt(x)": lambda x: x**-0.5,
    "pow(x, 7 * x)": lambda x: x ** (7 * x),
    "atan2(x, -x * x)": lambda x: np.arctan2(x, -x * x),
    "hypot(x, 2 * x)": lambda x: x * 5**0.5,
    "fmod(1048576 * x, x + 1)": lambda x: np.fmod(2**20 * x, x + 1),
    "sinpi(x)": lambda x: np.sin(np.pi * np.minimum(x, 1 - x)),
    "cos(ldexp(x, 90))": lambda x: np.cos(x * 2.0**90),
    "erf(erfinv(x))": lambda x: x,
    "normcdf(x)": lambda x: np.vectorize(math.erfc)(-x / 2**0.5) / 2,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_maths_library(dtype):
    """The bound is CUDA's own largest for these functions, with room for the reference's error."""
    x, out = np.arange(1, 64) / 64, np.full((len(MATHS), 63), np.nan, dtype)
    lines = "".join(f"b[{63 * row} + i] = {call};" for row, call in enumerate(MATHS))
    run(f"const auto x = a[i]; {lines}", x.astype(dtype), out, block=63)
    for found, (call, reference) in zip(out, MATHS.items(), strict=True):
        exact = reference(x)
        scale = np.maximum(abs(exact), call.startswith("lgamma"))
        assert (abs(found - exact) <= 12 * np.finfo(dtype).eps * scale).all(), call


@pytest.mark.parametrize("architecture", [80, 86, 89, 90, 100, 120])
def test_each_architectures_code(architecture):
    body = """const float4 v = reinterpret_cast<float4*>(a)[i];
      const __nv_bfloat162 pair = __hmul2(__floats2bfloat162_rn(v.x, v.y), __float2bfloat162_rn(2));
      float2 sums = {v.z + v.x, v.w + v.y};
      #if __CUDA_ARCH__ >= 1000
        sums = __fadd2_rn({v.z, v.w}, {v.x, v.y});
      #endif
      reinterpret_cast<double4_32a*>(b)[i] = {fmaxf(fmaxf(v.x, v.y), v.z),
        float(pair.y) + sums.x * sums.y,
        float(__nv_fp8_e4m3(v.w)) + float(__half(v.x) / __half(4)),
        1.0 * __reduce_add_sync(~0U, int(v.x))};"""
    x, out = np.random.default_rng(0).integers(-9, 9, (32, 4)).astype(np.float32), np.zeros(132)
    out = out[-out.ctypes.data % 32 // 8 :][:128]
    headers = "#include <cuda_bf16.h>\n#include <cuda_fp8.h>"
    run(body, x, out, before=headers, architecture=architecture)
    p, q, r, s = x.T
    expected = [x[:, :3].max(1), 2 * q + (r + p) * (s + q), s + p / 4, np.full(32, p.sum())]
    assert np.array_equal(out.reshape(32, 4).T, expected)


def test_standard_headers_and_atomics():
    headers = """cstdint cstddef cstdio cstdlib cstring cassert cmath cfloat climits
      array limits type_traits utility cuda.h cuda_runtime.h cuda_fp16.h"""
    body = """atomicAdd(reinterpret_cast<float4*>(a), float4{1, 2, std::sqrt(9.0f), FLT_MAX > 0});
      atomicMax(b, std::int32_t(i)); atomicInc(reinterpret_cast<uint32_t*>(b + 1), 9);
      static_assert(std::numeric_limits<int>::max() == INT32_MAX && M_SQRT1_2 * M_SQRT2 > 0.999);
      static_assert(std::is_same_v<decltype(std::pair(std::array{1}, 2).first[0]), int&>);
      atomicXor(b + 2, i + (i == INT_MAX || i == INFINITY)); atomicAdd(c + i % 2, __half(1));
      for (int seen = 0, old; (old = atomicCAS(b + 3, seen, seen + 2)) != seen;) seen = old;"""
    arrays = np.zeros(4, np.float32), np.zeros(4, np.int32), np.zeros(2, np.float16)
    run(
        body,
        *arrays,
        before="".join(f"#include <{name}>\n" for name in headers.split()),
        grid=3,
        block=33,
    )
    assert [list(x) for x in arrays] == [[99, 198, 297, 99], [98, 9, 99, 198], [50, 49]]


def test_cooperative_groups():
    before = """#include <cooperative_groups.h>
      #include <cooperative_groups/reduce.h>
      #include <cooperative_groups/scan.h>
      namespace cg = cooperative_groups;"""
    body = """__shared__ int mine;
      const auto wide = cg::tiled_partition<64>(cg::this_thread_block());
      d[i] = cg::inclusive_scan(wide, cg::reduce(wide, i, cg::less<int>()));
      wide.sync();
      c[i] = d[i ^ 32];
      const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
      a[i] = cg::reduce(tile, i, cg::plus<int>());
      if (i % 3 == 0) b[i] = cg::inclusive_scan(cg::coalesced_threads(), 1);
      if (threadIdx.x == 0) mine = blockIdx.x;
      const auto cluster = cg::this_cluster();
      cluster.sync();
      const int other = *cluster.map_shared_rank(&mine, cluster.block_rank() ^ 1);
      cg::this_grid().sync();
      c[i] += a[gridDim.x * blockDim.x - 1 - i] + other;"""
    i = np.arange(8 * 64)
    a, b, c, d = np.zeros((4, len(i)), np.int32)
    run(body, a, b, c, d, before=before, grid=4, block=128, cluster=2)
    assert (d == i // 64 * 64 * (i % 64 + 1)).all()
    assert (a == i // 8 * 64 + 28).all() and (c == d[i ^ 32] + a[::-1] + (i // 128 ^ 1)).all()
    thirds = (i % 3 == 0).reshape(-1, 32)
    assert (b == (thirds.cumsum(1) * thirds).ravel()).all()


def test_a_pipeline_of_the_block():
    before = "#include <cooperative_groups.h>\n#include <cuda/pipeline>"
    body = """__shared__ int stages[2][64];
      __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
      const auto block = cooperative_groups::this_thread_block();
      auto pipeline = cuda::make_pipeline(block, &state);
      for (int step = 0, loaded = 0; step < 6; ++step) {
        for (; loaded < min(step + 2, 6); ++loaded) {
          pipeline.producer_acquire();
          cuda::memcpy_async(block, stages[loaded % 2], a + 64 * loaded, 256, pipeline);
          pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        b[i] += stages[step % 2][63 - i];
        pipeline.consumer_release();
      }"""
    a, b = np.arange(6 * 64, dtype=np.int32).reshape(6, 64), np.zeros(64, np.int32)
    run(body, a, b, before=before, block=64)
    assert (b == a.sum(0)[::-1]).all()


def test_cub_and_wide_integers():
    body = """using Sort = cub::BlockRadixSort<int, 128, 1>;
      __shared__ Sort::TempStorage storage;
      int keys[1] = {a[i]};
      Sort(storage).Sort(keys);
      a[i] = keys[0];
      b[i] = (__int128(keys[0]) << 90) / (__int128(7) << 88);"""
    keys = np.random.default_rng(0).integers(0, 10**6, 128, np.int32)
    a, b = keys.copy(), np.zeros_like(keys)
    run(body, a, b, before="#include <cub/block/block_radix_sort.cuh>", block=128)
    assert list(a) == sorted(keys) and (b == 4 * a // 7).all()


def test_wmma():
    body = """using namespace nvcuda::wmma;
      fragment<matrix_a, 16, 16, 16, __half, row_major> left;
      fragment<matrix_b, 16, 16, 16, __half, col_major> right;
      fragment<accumulator, 16, 16, 16, float> sums;
      fill_fragment(sums, 1);
      for (int k = 0; k < 48; k += 16) {
        load_matrix_sync(left, a + i / 32 * 16 * 48 + k, 48);
        load_matrix_sync(right, b + k, 48);
        mma_sync(sums, left, right, sums);
      }
      store_matrix_sync(c + i / 32 * 256, sums, 16, mem_row_major);"""
    a, b = np.split(np.random.default_rng(0).integers(-9, 9, (48, 48)).astype(np.float16), [32])
    c = np.full((32, 16), np.nan, np.float32)
    run(body, a, b, c, before="#include <mma.h>", block=64)
    assert (c == a.astype(int) @ b.astype(int).T + 1).all()
