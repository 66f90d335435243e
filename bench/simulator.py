"""The simulator's time and memory, with all its checks, on one core. It needs no GPU."""

import os
import resource
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from multiprocessing.queues import SimpleQueue
from typing import Any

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

extern "C" __global__ void meet(int* arrivals, int rounds) {
  for (int round = 1; round <= rounds; ++round) {
    __threadfence();
    atomicAdd(arrivals, 1);
    while (atomicAdd(arrivals, 0) < round * gridDim.x) {}
  }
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


def measure(run: Callable[[], object], results: "SimpleQueue[tuple[float, float]]") -> None:
    """Gives seconds of processor time, and the MiB by which the process grew."""
    start, size = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    run()
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - size
    results.put((time.process_time() - start, growth / 1024))


def report(name: str, run: Callable[[], object]) -> None:
    """Prints the second of two fresh processes, which finds its kernel in the cache."""
    forks = get_context("fork")
    results = forks.SimpleQueue()
    for _ in range(2):
        process = forks.Process(target=measure, args=(run, results))
        process.start()
        process.join()
        if process.exitcode != 0:
            raise SystemExit(f"{name} failed")
        seconds, memory = results.get()
    print(f"{name:44}{seconds:8.3f} s{memory:8.0f} MiB", flush=True)


def main() -> None:
    os.environ["ESTOC_DEVICE"] = "sim"
    random = np.random.default_rng(0)
    for m, n, k in (256, 512, 256), (1024, 1024, 1024), (2048, 1024, 2048):
        a, b = (random.normal(size=(rows, k)).astype(ml_dtypes.bfloat16) for rows in (m, n))
        report(f"bf16 GEMM, {m}x{n}x{k}", partial(estoc.gemm, a, b.T))
    ptx = estoc.sim.compile(KERNELS)

    def launch(kernel: str, blocks: int, threads: int, *args: Any) -> Callable[[], object]:
        return partial(estoc.sim.launch, ptx, kernel, blocks, threads, args)

    for count in 25_000, 100_000:
        arrays = [np.zeros(size, np.int32) for size in (count, 1, 1)]
        report(
            f"The last of {count:,} blocks sums them all", launch("last_block", count, 32, *arrays)
        )
    for count in 1000, 4000:
        report(f"{count:,} blocks meet 4 times", launch("meet", count, 1, np.zeros(1, np.int32), 4))
    for count in 25_000, 100_000:
        values = np.zeros(128, np.int32)
        report(f"{count:,} turns of a loop with barriers", launch("rotate", 1, 128, values, count))


if __name__ == "__main__":
    main()
