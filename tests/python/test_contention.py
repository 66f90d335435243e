"""Calls that compete for the GPU neither hang nor change a bit."""

from concurrent.futures import ThreadPoolExecutor, wait
from random import Random
from threading import Barrier

import pytest
import torch

import estoc
from gpu import capture
from neighbour import Neighbour
from operands import needs_gpu
from workloads import DEVICE, ON_GPU, WORKLOADS, bytes_of, differ, make_calls

pytestmark = pytest.mark.usefixtures("watchdog")
full = pytest.mark.full

THREADS = 16
STREAM_K = ["stream_k", "stream_k_of_all_threads"]


def new_stream():
    """`torch.cuda.stream` takes None, and then does nothing."""
    return torch.cuda.Stream() if ON_GPU else None


class Worker:
    """Calls with values of their own, a stream, and on a GPU a graph of all the calls."""

    def __init__(self, names, seed):
        self.names = Random(seed).sample(names, len(names))
        self.calls = make_calls(self.names, seed)
        self.expected = self.call_each()
        self.stream = new_stream()
        self.graph, self.replayed = capture(self.call_each) if ON_GPU else (None, [])

    def call_each(self):
        return [call() for call in self.calls.values()]

    def replay(self):
        for results in self.replayed:
            for memory in bytes_of(results):
                memory.fill_(255)
        self.graph.replay()
        return self.replayed

    def changed(self, rounds, start):
        """The names of the calls whose bits ever differ. Nothing waits until the last round."""
        start.wait()
        with torch.cuda.stream(self.stream):
            flags = torch.zeros(len(self.names), dtype=torch.bool, device=DEVICE)
            for run in [self.call_each, *[self.replay] * 2 * ON_GPU] * rounds:
                flags |= torch.stack(list(map(differ, run(), self.expected)))
            return [name for name, flag in zip(self.names, flags.tolist(), strict=True) if flag]


def changed_by_threads(names, rounds, neighbour=None):
    with ThreadPoolExecutor(THREADS) as pool:
        # The kernels compile in parallel.
        list(pool.map(lambda name: make_calls([name])[name](), names))
        workers = [Worker(list(names), seed) for seed in range(THREADS)]
        if ON_GPU:
            torch.cuda.synchronize()
        start = Barrier(THREADS)
        running = [pool.submit(worker.changed, rounds, start) for worker in workers]
        while neighbour and wait(running, timeout=0.01).not_done:
            with neighbour.holding(megacycles=100):
                wait(running, timeout=0.04)
    return {name for one in running for name in one.result()}


@pytest.mark.parametrize(
    "names",
    [["unaligned", "small_solves"], pytest.param(list(WORKLOADS), marks=full)],
    ids=["a few", "all"],
)
def test_16_threads_on_16_streams(names):
    assert not changed_by_threads(names, rounds=20 if ON_GPU else 1)


@pytest.fixture(scope="module")
def neighbour():
    return Neighbour()


@full
@needs_gpu
def test_16_threads_beside_a_neighbour_that_comes_and_goes(neighbour):
    assert not changed_by_threads(list(WORKLOADS), rounds=5, neighbour=neighbour)


@full
@needs_gpu
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_call_beside_a_neighbour_that_holds_most_multiprocessors(name, neighbour):
    """Stream K and tickets must end beside it. Clusters and cooperative launches may wait."""
    must_end = name in (*STREAM_K, "large_cholesky", "lu_in_slabs")
    worker = Worker([name], seed=0)

    def queue():
        return [*worker.call_each(), *worker.call_each(), *worker.replay()]

    torch.cuda.synchronize()
    with torch.cuda.stream(worker.stream):
        queue()  # Loading a kernel or mapping memory may wait for the whole GPU.
        worker.stream.synchronize()
        with neighbour.holding(megacycles=20_000 if must_end else 400):
            found = queue()
            worker.stream.synchronize()
            assert neighbour.is_holding() or not must_end
        assert not any(differ(results, *worker.expected) for results in found)


@pytest.mark.parametrize("name", STREAM_K)
def test_the_stream_k_workloads_hand_sums_over(name):
    call = make_calls([name])[name]
    explanation = estoc.explain(*call.args, **call.keywords, operation=call.func.__self__)
    assert explanation.chosen.operation.endswith("_stream")
    assert explanation.workspace_bytes > 0
