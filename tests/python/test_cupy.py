"""CuPy's arrays, streams, graphs and memory pool."""

import numpy as np
import pytest
import torch

import estoc
from array_calls import FP8, as_list, assert_near, definite, each_case, normals, widened
from operands import BF16, FP16, FP32, needs_gpu, normal

cupy = pytest.importorskip("cupy")
pytestmark = needs_gpu

SPLIT_K = (256, 256, 32768)


def on_gpu(values):
    """By way of bytes, because CuPy itself makes no arrays of fp8."""
    raw = cupy.asarray(np.frombuffer(values.tobytes(), np.uint8))
    return cupy.ndarray(values.shape, values.dtype, raw.data)


def on_host(array):
    assert type(array) is cupy.ndarray
    return array.get()


def small_integers(*shape):
    """Their products are exact in float32."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(FP16)


@pytest.fixture(scope="module")
def long_sum():
    """Operands whose product needs a workspace, and that product."""
    m, n, k = SPLIT_K
    a, b = small_integers(m, k), small_integers(k, n)
    operands = on_gpu(a), on_gpu(b)
    assert estoc.explain(*operands, out_dtype=FP32).workspace_bytes > 0
    estoc.gemm(*operands, out_dtype=FP32)
    cupy.cuda.Device().synchronize()
    return *operands, a.astype(FP32) @ b.astype(FP32)


def hold_up(stream):
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        torch.cuda._sleep(400_000_000)


@each_case()
def test_each_kind_of_call(case):
    results = as_list(case.own(*map(on_gpu, case.inputs)))
    case.check([on_host(result) for result in results])


@pytest.mark.parametrize(
    "index",
    [np.s_[1:, 3:], np.s_[::2, ::3], np.s_[::-1, ::-1], np.s_[5], np.s_[None, :, 1:]],
    ids=str,
)
def test_views_are_read_where_they_lie(index):
    values = normal((40, 48), FP32)
    view, exact = on_gpu(values)[index], widened(values)[index]
    other = normal((exact.shape[-1], 7), FP32)
    assert_near(on_host(estoc.gemm(view, on_gpu(other))), exact @ other)


def test_broadcast_views_serve_and_only_the_view_of_out_is_written():
    row, b, whole = normals((8,), (8, 6), (12, 11))
    target = on_gpu(whole)
    out = target[::2, 1::2].T
    assert estoc.gemm(cupy.broadcast_to(on_gpu(row), (5, 8)), on_gpu(b), out, out=out) is out
    expected = widened(whole)
    expected[::2, 1::2] += (widened(row) @ b)[:, None]
    assert_near(on_host(target), expected)


def test_a_result_is_an_ordinary_array_from_the_pool():
    a, b = map(on_gpu, normals((64, 8), (8, 64), dtype=BF16))
    pool = cupy.get_default_memory_pool()
    before = pool.used_bytes()
    result = estoc.gemm(a, b)
    assert (result.dtype, result.strides, result.device) == (BF16, (128, 2), a.device)
    assert result.flags.c_contiguous
    assert pool.used_bytes() == before + result.nbytes
    del result
    assert pool.used_bytes() == before


def test_codes_are_fp8_in_the_order_of_their_source():
    codes = estoc.quantize(on_gpu(normal((16, 32), FP32)).T, FP8).q
    assert (type(codes), codes.dtype, codes.strides) == (cupy.ndarray, FP8, (1, 32))


def test_weights_are_packed_on_the_gpu():
    q = small_integers(128, 16).astype(np.int8)
    x, scale = normals((5, 128), (1, 16), dtype=FP16)
    packed = estoc.pack_int4(on_gpu(q), on_gpu(scale))
    assert type(packed.data) is cupy.ndarray
    assert_near(on_host(estoc.gemm(on_gpu(x), packed)), widened(x) @ (q * widened(scale)), 2**-9)


def test_a_call_is_queued_on_the_current_stream_and_does_not_wait(long_sum):
    values, b, expected = long_sum
    a, factor = cupy.zeros_like(values), on_gpu(np.array(2, FP32))

    def call():
        return estoc.gemm(a, b, epilogue=lambda y: y * factor, out_dtype=FP32)

    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        call()  # It compiles the kernel, and fills this stream's part of the pool.
        hold_up(stream)
        a.data.copy_from_device_async(values.data, values.nbytes, stream)
        result = call()
        assert not stream.done
        stream.synchronize()
    np.testing.assert_array_equal(on_host(result), 2 * expected)


def test_a_graph_keeps_its_workspace_out_of_the_pool(long_sum):
    values, b, expected = long_sum
    a, out = cupy.zeros_like(values), cupy.zeros(expected.shape, FP32)
    cupy.cuda.Device().synchronize()
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc), cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        estoc.gemm(a, b, out=out)
        graph = stream.end_capture()
        assert pool.total_bytes() == 0
        a.data.copy_from_device_async(values.data, values.nbytes, stream)
        for _ in range(2):
            graph.launch(stream)
        stream.synchronize()
        np.testing.assert_array_equal(on_host(out), expected)
        estoc.gemm(a, b, out=out)
        stream.synchronize()
        assert pool.total_bytes() > 0


def test_a_graph_clears_and_fills_a_new_triangle():
    values = normal((6, 8), FP32)
    a = on_gpu(values)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        result = estoc.syrk(a)
        graph = stream.end_capture()
        result.data.memset_async(255, result.nbytes, stream)
        graph.launch(stream)
        stream.synchronize()
    assert_near(on_host(result), np.tril(widened(values) @ values.T))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: estoc.gemm(a, a.get()), "b is a NumPy array but a is a CuPy array"),
        (
            lambda a: estoc.gemm(torch.eye(4, device="cuda"), a),
            "b is a CuPy array but a is a PyTorch tensor",
        ),
        (lambda a: estoc.gemm(a, a[:3]), "a is 4x4 but b is 3x4"),
        (lambda a: estoc.gemm(a, on_gpu(np.ones(4, np.int16))), "b is int16"),
        (lambda a: estoc.gemm(a, a, alpha=a[0, 0]), "alpha has type ndarray"),
        (lambda a: estoc.linalg.cholesky(on_gpu(-definite(4))), "positive definite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(estoc.Error, match=message):
        call(on_gpu(definite(4)))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_arrays_run_on_their_own_gpu_and_two_gpus_are_refused():
    values = definite(4)
    with cupy.cuda.Device(1):
        there = on_gpu(values)
    result = estoc.syrk(there)
    assert (result.device.id, cupy.cuda.Device().id) == (1, 0)
    assert_near(on_host(result), np.tril(widened(values) @ values.T))
    with pytest.raises(estoc.Error, match="all operands must be on the same device"):
        estoc.gemm(on_gpu(values), there)
