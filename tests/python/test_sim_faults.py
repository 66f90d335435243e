"""Kernels as users write them: each is right as it stands, and one edit gives it a known fault."""

import re
from dataclasses import dataclass, field

import numpy as np
import pytest

from estoc import sim

SEEDS = range(8)


@dataclass
class Kernel:
    """`k` reads `given` and fills `out`. A mistake is (text, replacement, kind, culprits), and each
    culprit is a piece of the line to blame, with patterns for its block and warp."""

    source: str
    given: np.ndarray
    expected: np.ndarray
    launch: dict
    mistakes: dict = field(default_factory=dict)
    box: tuple = ()

    def run(self, ptx, seed):
        out = np.zeros_like(self.expected)
        given = sim.tensor_map(self.given, self.box) if self.box else self.given
        sim.launch(ptx, "k", args=(given, out), seed=seed, **self.launch)
        return out


def blame(line, block=r"[^:]+", warp=r"[\d,]+"):
    return line, block, warp


MATRIX = np.arange(40 * 72, dtype=np.float32).reshape(40, 72)
NUMBERS = np.random.default_rng(0).integers(0, 64, 1024, np.int32)

TRANSPOSE = Kernel(
    """extern "C" __global__ void k(const float* in, float* out) {
      __shared__ float tile[32][33];
      const int x = blockIdx.x * 32, y = blockIdx.y * 32, lane = threadIdx.x;
      for (int row = threadIdx.y; row < 32; row += 4)
        if (y + row < 40 && x + lane < 72) tile[row][lane] = in[(y + row) * 72 + x + lane];
      __syncthreads();
      for (int row = threadIdx.y; row < 32; row += 4)
        if (x + row < 72 && y + lane < 40) out[(x + row) * 40 + y + lane] = tile[lane][row];
    }""",
    MATRIX,
    MATRIX.T.copy(),
    {"grid": (3, 2), "block": (32, 4)},
    {
        "read past the end": (
            "row < 40",
            "row <= 40",
            "out-of-bounds",
            [blame("= in[", r"\(., 1, 0\)", 0)],
        ),
        "short tile": (
            "tile[32][33]",
            "tile[31][33]",
            "out-of-bounds",
            [blame("= in[", r"\(., 0, 0\)", 3)],
        ),
        "no barrier": ("__syncthreads();", "", "race", [blame("= in["), blame("= tile[")]),
        "row left out": (
            "y + row < 40",
            "y + row < 39",
            "uninitialised",
            [blame("= tile[", r"\(., 1, 0\)")],
        ),
    },
)

REDUCTION = Kernel(
    """extern "C" __global__ void k(const int* in, int* out) {
      __shared__ int sums[4];
      const int4 four = *reinterpret_cast<const int4*>(in + blockIdx.x * 512 + threadIdx.x * 4);
      int sum = four.x + four.y + four.z + four.w;
      for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
      if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
      __syncthreads();
      if (threadIdx.x == 64) atomicAdd(out, sums[0] + sums[1] + sums[2] + sums[3]);
    }""",
    NUMBERS,
    NUMBERS.sum(keepdims=True, dtype=np.int32),
    {"grid": 2, "block": 128},
    {
        "odd pitch": ("* 512", "* 510", "misaligned", [blame("four =", 1)]),
        "plain sum": (
            "atomicAdd(out, ",
            "*out += (",
            "race",
            [blame("== 64", 0, 2), blame("== 64", 1, 2)],
        ),
        "block's scope": (
            "atomicAdd(",
            "atomicAdd_block(",
            "race",
            [blame("== 64", 0, 2), blame("== 64", 1, 2)],
        ),
        "shuffle in a branch": (
            "for (int step",
            "if (threadIdx.x != 33) for (int step",
            "deadlock",
            [blame("__shfl", 0, 1), blame("__syncthreads", 0, "0,2,3")],
        ),
    },
)

LOOK_BACK = Kernel(
    """#include <cuda/atomic>
    __device__ int ready[8];
    extern "C" __global__ void k(const int* in, int* out) {
      using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
      if (threadIdx.x != 32) return;
      const int me = blockIdx.x;
      if (me > 0) while (Flag(ready[me - 1]).load(cuda::memory_order_acquire) == 0) {}
      const int before = me > 0 ? out[me - 1] : 0;
      out[me] = before + in[me];
      Flag(ready[me]).store(1, cuda::memory_order_release);
    }""",
    NUMBERS,
    NUMBERS[:8].cumsum(dtype=np.int32),
    {"grid": 8, "block": 64},
    {
        "no release": (
            "order_release",
            "order_relaxed",
            "race",
            [blame("before =", 1, 1), blame("out[me] =", 0, 1)],
        ),
        "no acquire": (
            "order_acquire",
            "order_relaxed",
            "race",
            [blame("before =", 1, 1), blame("out[me] =", 0, 1)],
        ),
        "own flag": ("ready[me - 1]", "ready[me]", "deadlock", [blame("while", 7, 1)]),
    },
)

PIPELINE = Kernel(
    """#include <cuda_pipeline_primitives.h>
    extern "C" __global__ void k(const int* in, int* out) {
      __shared__ alignas(16) int stages[2][256];
      const int t = threadIdx.x;
      int sum = 0;
      for (int step = 0; step <= 4; ++step) {
        const int* from = in + 256 * step + 4 * t;
        if (step < 4) __pipeline_memcpy_async(&stages[step % 2][4 * t], from, 16);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        if (step > 0) sum += stages[(step - 1) % 2][255 - t];
        __syncthreads();  // Free.
      }
      out[t] = sum;
    }""",
    NUMBERS,
    NUMBERS.reshape(4, 256).sum(0, np.int32)[:-65:-1].copy(),
    {"grid": 1, "block": 64},
    {
        "short wait": (
            "prior(1)",
            "prior(2)",
            "race",
            [blame("memcpy_async", 0, 1), blame("sum +=", 0)],
        ),
        "stage reused": (
            "__syncthreads();  //",
            "//",
            "race",
            [blame("memcpy_async", 0, 1), blame("sum +=", 0)],
        ),
    },
)

TMA = Kernel(
    """#include <cuda.h>
    #include <cuda/barrier>
    #include <cuda/ptx>
    using namespace cuda::ptx;
    extern "C" __global__ void k(const __grid_constant__ CUtensorMap map, float* out) {
      __shared__ alignas(128) float tile[8 * 72];
      __shared__ cuda::barrier<cuda::thread_scope_block> full;
      if (threadIdx.x == 0) { init(&full, 64); fence_proxy_async(space_shared); }
      __syncthreads();  // Set up.
      const int corner[] = {0, int(blockIdx.x) * 8};
      if (threadIdx.x == 0) {
        cuda::device::barrier_expect_tx(full, sizeof tile);
        auto* const handle = cuda::device::barrier_native_handle(full);
        cp_async_bulk_tensor(space_cluster, space_global, tile, &map, corner, handle);
      }
      full.arrive_and_wait();
      for (int i = threadIdx.x; i < 8 * 72; i += 64) tile[i] += 1;
      fence_proxy_async(space_shared);  // Written.
      __syncthreads();
      if (threadIdx.x != 32) return;
      cp_async_bulk(space_global, space_shared, out + corner[1] * 72, tile, sizeof tile);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group_read(n32_t<0>());
    }""",
    MATRIX,
    MATRIX + 1,
    {"grid": 5, "block": 64},
    {
        "no set-up barrier": (
            "__syncthreads();  //",
            "//",
            "uninitialised: the mbarrier",
            [blame("arrive_and_wait")],
        ),
        "no wait": ("arrive_and_wait()", "arrive()", "race", [blame("bulk_tensor", warp=0)]),
        "too many bytes": (
            "full, sizeof tile",
            "full, sizeof tile + 16",
            "deadlock: no warp can make progress",
            [blame("arrive_and_wait", warp="0,1")],
        ),
        "no proxy fence": (
            "fence_proxy_async(space_shared);  //",
            "//",
            "race: .*fence.proxy.async",
            [blame("bulk(", warp=1), blame("+= 1")],
        ),
        "exit while storing": (
            "cp_async_bulk_wait_group_read(n32_t<0>());",
            "",
            "race: .*exited",
            [blame("bulk(", warp=1)],
        ),
        "odd corner": ("{0, ", "{1, ", "misaligned", [blame("bulk_tensor", warp=0)]),
        "no map": (
            "&map,",
            "out + -size_t(out) % 64 / 4,",
            "uninitialised: the tensor map",
            [blame("bulk_tensor", warp=0)],
        ),
        "wrong rank": (
            "* 8};",
            "* 8, 0};",
            "misuse: 3 coordinates",
            [blame("bulk_tensor", warp=0)],
        ),
    },
    box=(8, 72),
)

HISTOGRAM = Kernel(
    """#include <cooperative_groups.h>
    extern "C" __global__ void k(const int* in, int* out) {
      __shared__ int bins[32];
      const auto cluster = cooperative_groups::this_cluster();
      if (threadIdx.x < 32) bins[threadIdx.x] = 0;
      cluster.sync();  // Cleared.
      const int value = in[blockIdx.x * 256 + threadIdx.x];
      atomicAdd(cluster.map_shared_rank(bins, value / 32) + value % 32, 1);
      cluster.sync();  // Counted.
      const int bin = threadIdx.x - 96;
      if (bin >= 0 && bin < 32) atomicAdd(out + cluster.block_rank() * 32 + bin, bins[bin]);
    }""",
    NUMBERS,
    np.bincount(NUMBERS).astype(np.int32),
    {"grid": 4, "block": 256, "cluster": 2},
    {
        "early visit": (
            "cluster.sync();  // Cleared",
            "__syncthreads(); //",
            "race: .*before that block has started",
            [blame("map_shared")],
        ),
        "early exit": (
            "cluster.sync();  // Counted",
            "return; //",
            "race: .*has exited",
            [blame("map_shared")],
        ),
        "no such rank": ("value / 32", "value / 16", "out-of-bounds", [blame("map_shared")]),
    },
)

PRODUCT = Kernel(
    """#include "estoc/isa/barrier.hpp"
    #include "estoc/isa/wgmma.hpp"
    using namespace estoc;
    extern "C" __global__ void __launch_bounds__(256, 2) k(const float* in, float* out) {
      __shared__ alignas(1024) float a[64 * 8];
      __shared__ unsigned long long barriers[2];
      const unsigned full = __cvta_generic_to_shared(barriers), empty = full + 8;
      const unsigned t = threadIdx.x % 128;
      if (threadIdx.x == 0) { isa::barrier_init(full, 128); isa::barrier_init(empty, 128); }
      __syncthreads();
      if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        for (int step = 0; step < 2; ++step) {
          isa::barrier_wait(empty, step ^ 1);
          for (int i = t; i < 512; i += 128) a[i ^ (i >> 3 & 4)] = in[512 * step + i];
          isa::fence_async_proxy();
          isa::barrier_arrive(full);
        }
        return;
      }
      asm volatile("setmaxnreg.inc.sync.aligned.u32 216;");
      const auto rows = isa::wgmma_descriptor(__cvta_generic_to_shared(a), 16, 256, 32);
      float sums[4] = {};
      for (int step = 0; step < 2; ++step) {
        isa::barrier_wait(full, step);
        isa::wgmma_fence();
        isa::wgmma<8, DataType::tf32, DataType::tf32, false, false>(sums, rows, rows, true);
        isa::wgmma_commit();
        isa::wgmma_wait<0>();
        isa::barrier_arrive(empty);
      }
      for (float& sum : sums) isa::pin(sum);
      const int row = t / 32 * 16 + t % 32 / 4;
      for (int i = 0; i < 4; ++i) out[(row + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = sums[i];
    }""",
    NUMBERS.astype(np.float32),
    sum(a @ a[:8].T for a in NUMBERS.reshape(2, 64, 8)).astype(np.float32),
    {"grid": 1, "block": 256},
    {
        "no proxy fence": (
            "isa::fence_async_proxy();",
            "",
            "race: .*fence.proxy.async",
            [blame("wgmma<", 0, "[4-7]"), blame("= in[", 0, "[0-3]")],
        ),
        "early release": (
            "isa::wgmma_wait<0>();\n        isa::barrier_arrive(empty);",
            "isa::barrier_arrive(empty);\n isa::wgmma_wait<0>();",
            "race",
            [blame("wgmma<", 0, "[4-7]"), blame("= in[", 0, "[0-3]")],
        ),
        "sums in flight": (
            "isa::wgmma_commit();",
            "isa::wgmma_commit(); sums[0] *= 2; isa::pin(sums[0]);",
            "race: a register",
            [blame("wgmma_commit", 0, "[4-7]"), blame("wgmma<")],
        ),
        "never released": (
            "isa::barrier_arrive(empty);",
            "",
            "deadlock",
            [blame("wait(empty", 0, "0,1,2,3"), blame("wait(full", 0, "4,5,6,7")],
        ),
        "too many registers": (
            "u32 216",
            "u32 224",
            "misuse",
            [blame("setmaxnreg.inc", 0, "[4-7]")],
        ),
    },
)

KERNELS = {name.lower(): value for name, value in globals().items() if isinstance(value, Kernel)}


@pytest.mark.parametrize("name", KERNELS)
def test_a_right_kernel_is_not_flagged(name):
    kernel = KERNELS[name]
    ptx = sim.compile(kernel.source, name)
    for seed in SEEDS:
        assert np.array_equal(kernel.run(ptx, seed), kernel.expected)


# CUDA's C++ library takes a second to compile.
MISTAKES = [
    pytest.param(
        name, mistake, marks=[pytest.mark.full] * (name in ("look_back", "tma", "histogram"))
    )
    for name, kernel in KERNELS.items()
    for mistake in kernel.mistakes
]


@pytest.mark.parametrize(("name", "mistake"), MISTAKES)
def test_a_mistake_is_placed(name, mistake):
    kernel = KERNELS[name]
    before, after, kind, culprits = kernel.mistakes[mistake]
    assert kernel.source.count(before) == 1
    ptx = sim.compile(kernel.source.replace(before, after), name)
    for seed in SEEDS:
        with pytest.raises(sim.Fault, match=f"^{kind}") as caught:
            kernel.run(ptx, seed)
        for text, block, warp in culprits:
            line = kernel.source[: kernel.source.index(text)].count("\n") + 1
            place = rf"block {block}, warp {warp}(,|:.*\n *) at .*\b{name}\.cu:{line}\b"
            assert re.search(place, str(caught.value)), (place, str(caught.value))
