"""Times the simulator, with all its checks, on one core. It needs no GPU."""

import os
import time
from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np

import estoc

KERNELS = """
extern "C" __global__ void last_block(int* parts, unsigned* tickets, int* total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = 1;
    __threadfence();
    is_last = atomicAdd(tickets, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  for (int part = threadIdx.x; part < gridDim.x; part += 32) atomicAdd(total, parts[part]);
}

extern "C" __global__ void rotate(int* values, int turns) {
  __shared__ int ring[128];
  for (int turn = 0; turn < turns; ++turn) {
    ring[threadIdx.x] = values[threadIdx.x] + turn;
    __syncthreads();
    values[threadIdx.x] = ring[(threadIdx.x + 1) % 128];
    __syncthreads();
  }
}
"""


def report(name: str, run: Callable[[], object]) -> None:
    """Prints the least processor time of three runs, so that compiling does not count."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    print(f"{name:40}{min(seconds):8.3f} s")


def last_block(blocks: int) -> None:
    parts, tickets, total = (np.zeros(size, np.int32) for size in (blocks, 1, 1))
    estoc.sim.launch(KERNELS, "last_block", blocks, 32, [parts, tickets, total])


def rotate(turns: int) -> None:
    estoc.sim.launch(KERNELS, "rotate", 1, 128, [np.zeros(128, np.int32), turns])


def main() -> None:
    os.environ["ESTOC_DEVICE"] = "sim"
    random = np.random.default_rng(0)
    for m, n, k in (256, 512, 256), (1024, 1024, 1024):
        a, b = (random.normal(size=(rows, k)).astype(ml_dtypes.bfloat16) for rows in (m, n))
        report(f"bf16 GEMM, {m}x{n}x{k}", partial(estoc.gemm, a, b.T))
    for count in 25_000, 100_000:
        report(f"The last of {count:,} blocks sums them all", partial(last_block, count))
        report(f"{count:,} turns of a loop with barriers", partial(rotate, count))


if __name__ == "__main__":
    main()
