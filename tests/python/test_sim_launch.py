"""estoc.sim.launch: its arguments, its refusals, its faults and its limits."""

import pickle
import signal
import threading

import ml_dtypes
import numpy as np
import pytest

import estoc
from estoc import sim

SCALE = sim.compile(
    """extern "C" __global__ void scale(float* out, const float* in, int n, float factor) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) out[i] = factor * in[i];
    }""",
    "scale",
)
HEADER = ".version 8.0\n.target sm_90a\n.address_size 64\n"


def kernel(parameters, body, before=""):
    return f'{before}extern "C" __global__ void k({parameters}) {{\n{body}\n}}'


def fault_of(*args, **options):
    with pytest.raises(sim.Fault) as caught:
        sim.launch(*args, **options)
    return caught.value


@pytest.mark.parametrize("scalars", [(100, 2), (100, 2.0), (np.int32(100), np.float32(2))])
def test_arrays_and_scalars(scalars):
    x, out = np.arange(101, dtype=np.float32), np.full(101, -1, np.float32)
    statistics = sim.launch(SCALE, "scale", 4, (32,), [out, x, *scalars])
    assert (out[:100] == 2 * x[:100]).all() and out[100] == -1
    assert 4 * 5 < statistics.warp_instructions < 4 * 50


def test_three_dimensions_and_a_stated_cluster():
    source = """extern "C" __global__ void __cluster_dims__(1, 2, 1) k(int* out) {
      const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      out[block * 30 + thread] = __clusterRelativeBlockRank();
    }"""
    out = np.full((3, 4, 2, 30), -1, np.int32)
    sim.launch(source, "k", (2, 4, 3), (5, 3, 2), (out,))
    assert (out == (np.arange(4) % 2)[:, None, None]).all()


def test_scalars_of_every_kind_and_structs():
    source = kernel(
        "double* out, bool a, short b, unsigned long long c, double d, __half e, __nv_bfloat16 f,"
        "float2 g, Outer h, Inner i, Inner j, int* none",
        """const double all[] = {1.0 * a, 1.0 * b, 1.0 * (c >> 60), d, float(e), float(f), g.y,
          1.0 * h.tag, 1.0 * h.inner.data[h.inner.index], 1.0 * i.data[i.index],
          1.0 * j.index, 1.0 * !none};
        for (int n = 0; n < 12; ++n) out[n] = all[n];""",
        """#include <cuda_bf16.h>
        struct Inner { short index; const int* data; }; struct Outer { char tag; Inner inner; };""",
    )
    data, out = np.array([8, 9, 10], np.int32), np.zeros(12)
    layout = np.dtype([("index", "i2"), ("data", "u8")], align=True)
    inner = np.array((2, data.ctypes.data), layout)[()]
    outer = (np.int8(7), (np.int16(1), data))
    narrow = np.float16(4.5), ml_dtypes.bfloat16(5.5)
    args = out, True, -2, 15 << 60, 0.1, *narrow, np.complex64(6j), outer, inner, bytes(16), None
    sim.launch(source, "k", 1, 1, args)
    assert list(out) == [1, -2, 15, 0.1, 4.5, 5.5, 6, 7, 9, 10, 0, 1]


def test_only_an_arrays_own_elements_are_in_bounds():
    source = sim.compile(kernel("char* out, long at", "out[at] = 1;"))
    records = np.zeros((4, 3), [("first", "u2"), ("rest", "u1")])
    view = records["first"][::-2, 1:]
    allowed = set()
    for offset in range(-32, 8):
        try:
            sim.launch(source, "k", 1, 1, (view, offset))
            allowed.add(offset)
        except sim.Fault as fault:
            assert fault.kind == "out-of-bounds"
    assert allowed == {row + column + b for row in (0, -18) for column in (0, 3) for b in (0, 1)}
    assert "read-only" in str(fault_of(source, "k", 1, 1, (np.broadcast_to(view, (2, 2, 2)), 0)))
    assert fault_of(source, "k", 1, 1, (np.zeros(0), 0)).kind == "out-of-bounds"
    hidden = np.zeros(1, np.int8)
    assert fault_of(source, "k", 1, 1, (hidden.ctypes.data, 0)).kind == "out-of-bounds"
    sim.launch(source, "k", 1, 1, (hidden.ctypes.data, 0), memory=[hidden])
    assert hidden[0] == 1


def test_tensor_maps_take_numpys_order_of_axes():
    source = kernel(
        "const __grid_constant__ estoc::TensorMap map, float* out",
        r"""__shared__ alignas(128) float tile[32];
        __shared__ unsigned long long barrier;
        asm volatile("{ .reg .pred done; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
          "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 128;"
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          "  [%0], [%2, {8, 3}], [%1];"
          "wait: mbarrier.try_wait.parity.shared.b64 done, [%1], 0; @!done bra wait; }"
          :: "r"(unsigned(__cvta_generic_to_shared(tile))),
             "r"(unsigned(__cvta_generic_to_shared(&barrier))), "l"(&map) : "memory");
        for (int i = 0; i < 32; ++i) out[i] = tile[i];""",
        '#include "estoc/core/tensor_map.hpp"\n',
    )
    x = np.arange(6 * 16, dtype=np.float32).reshape(6, 16)[:, :14]
    out = np.full((4, 8), np.nan, np.float32)
    sim.launch(source, "k", 1, 1, (sim.tensor_map(x, (4, 8)), out))
    assert (out == np.pad(x[3:, 8:], ((0, 1), (0, 2)))).all()
    assert len(bytes(sim.tensor_map(x, (4, 8), swizzle=32))) == 128
    for array, box, text in [
        (x.T, (4, 4), "contiguous"),
        (x, (4,), "1 sides for 2 axes"),
        (x, (300, 4), "box side 300"),
        (x[::-1], (4, 4), "negative"),
        (x[:, 1:], (4, 4), "multiple of 16"),
        ([1], (4,), "NumPy array"),
    ]:
        with pytest.raises(estoc.Error, match=text):
            sim.tensor_map(array, box)


X = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"source": "int x = ;"}, r"scale\.cu\(1\): error"),
        ({"source": b"int x;"}, "source has type bytes"),
        ({"source": "int x;\0"}, "zero byte"),
        ({"source": " " * (5 << 20)}, "may have 4194304"),
        ({"source": "// PTX\n" + HEADER + ".entry scale() { add.s32 ; }"}, "PTX line 5"),
        ({"source": "__global__ void scale() {}"}, 'extern "C".*_Z5scalev'),
        ({"kernel": "other"}, "kernel is 'other'.*has scale"),
        ({"args": (X, X, 1)}, "args has 3 items.*takes 4"),
        ({"args": X}, "args has type ndarray"),
        ({"args": (X, X, 1.0, 1)}, r"args\[2\] is a real number.*an integer of 4 bytes"),
        ({"args": (X, X, 1 << 32, 1)}, r"args\[2\] is the integer 4294967296"),
        ({"args": (X, X, -(1 << 31) - 1, 1)}, "the integer -2147483649"),
        ({"args": (X, X, 1 << 64, 1)}, "64 bits"),
        ({"args": (X, X, np.int64(1), 1)}, "an integer of 8 bytes"),
        ({"args": (X, X, np.float32(1), 1)}, "a real number of 4 bytes"),
        ({"args": (X, X, 1, np.float64(1))}, r"args\[3\] is a real number of 8 bytes"),
        ({"args": (X, X, X, 1)}, "is a pointer"),
        ({"args": ([0.0], X, 1, 1)}, r"args\[0\] has type list"),
        ({"args": (X.astype(object), X, 1, 1)}, "dtype object"),
        ({"args": (X.astype(">f4"), X, 1, 1)}, "this machine's order"),
        ({"args": (X, X, (1,), 1)}, r"args\[2\]\[0\].*needs a size"),
        ({"grid": 0}, "grid of 0x1x1"),
        ({"grid": -1}, "grid is -1"),
        ({"grid": 1.0}, "grid has type float"),
        ({"grid": (1, 1, 1, 1)}, "4 items"),
        ({"block": (32, 33)}, "block of 32x33x1"),
        ({"cluster": 2}, "do not divide"),
        ({"shared_bytes": 232449}, "exceed 232448"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_refusals(change, text):
    call = {"source": SCALE, "kernel": "scale", "grid": 1, "block": 1, "args": (X, X, 1, 1)}
    with pytest.raises(estoc.Error, match=text):
        sim.launch(**call | change)


def test_a_fault_names_its_lines_and_survives_pickling():
    source = kernel("int* out", "atomicAdd(out + threadIdx.x, 1);")
    fault = pickle.loads(pickle.dumps(fault_of(source, "k", 1, 5, (np.zeros(4, np.int32),))))
    assert isinstance(fault, estoc.Error) and type(fault) is sim.Fault
    assert fault.kind == "out-of-bounds" and "k.cu:2" in str(fault)
    called = kernel(
        "int* out", "put(out);", "__device__ __noinline__ void put(int* p) { *p = 1; }\n"
    )
    assert "k.cu:1" in (text := str(fault_of(called, "k", 1, 1, (None,)))) and "k.cu:3" in text
    assert "PTX line 5" in str(fault_of(HEADER + ".entry k() {\ntrap; }", "k", 1, 1, ()))


def test_the_result_names_wasteful_lines():
    body = """__shared__ float tile[32][32]; const int i = threadIdx.x;
      tile[i][0] = x[i]; __syncwarp();
      x[8 * i + 32] = tile[0][0];"""
    x = np.zeros(296, np.float32)
    statistics = sim.launch(kernel("float* x", body), "k", 1, 32, (x[-x.ctypes.data % 32 // 4 :],))
    [conflict], [scattered] = statistics.bank_conflicts, statistics.uncoalesced
    assert (conflict.place, conflict.used, conflict.needed) == ("k.cu:3", 32, 1)
    assert (scattered.place, scattered.used, scattered.needed) == ("k.cu:4", 32, 4)
    assert "bank conflicts at k.cu:3" in str(statistics)


def test_printf_and_assert(capsys):
    body = r"""printf("%d %5.2f|%-4s|%c %llx %hhu %*d %% %.2s\n", -3 * n, 2.5f, "ab", 'z',
      1LL << 40, 257, 3, 7, "xyz"); assert(n == 2);"""
    fault = fault_of(kernel("int n", body), "k", 1, 1, (1,))
    assert capsys.readouterr().out == "-3  2.50|ab  |z 10000000000 1   7 % xy\n"
    assert fault.kind == "misuse" and "'n == 2' at k.cu:3" in str(fault)
    assert fault_of(kernel("int* p", 'printf("%n", p);'), "k", 1, 1, (None,)).kind == "misuse"
    assert fault_of(kernel("", 'printf("%s", (char*)8);'), "k", 1, 1, ()).kind == "out-of-bounds"


ENDLESS = kernel("volatile int* out", "for (int i = 0;; ++i) *out = i;")


@pytest.mark.parametrize(
    ("source", "expected", "text"),
    [
        (ENDLESS, "deadlock", "endless loop.*\n.*warp 0.*\n.*k.cu:2"),
        (kernel("int* out", 'for (;;) printf("%4000d", 1);'), "unsupported", "printf exceeds"),
        (
            kernel(
                "int* out",
                "*out = f(*out);",
                "__device__ int f(int n) { return n < 0 ? n : f(n + 1) * n + 1; }",
            ),
            "out-of-bounds",
            "calls nest more than 1024",
        ),
        (kernel("void** out", "*out = malloc(8);"), "unsupported", "lacks malloc"),
    ],
)
def test_limits(source, expected, text, capsys):
    with pytest.raises(sim.Fault, match=text) as caught:
        sim.launch(source, "k", 1, 1, (np.zeros(2, np.int32),), max_steps=1 << 20)
    assert caught.value.kind == expected
    assert len(capsys.readouterr().out) <= 1 << 24


def test_other_threads_run_and_can_interrupt():
    out = np.zeros(1, np.int32)

    def interrupt():
        while out[0] == 0:
            pass
        signal.raise_signal(signal.SIGINT)

    thread = threading.Thread(target=interrupt, daemon=True)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            thread.start()
            sim.launch(ENDLESS, "k", 1, 1, (out,))
    finally:
        signal.signal(signal.SIGINT, previous)
    thread.join()
