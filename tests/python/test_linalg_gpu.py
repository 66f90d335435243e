"""The solvers at sizes that are too large for the simulator, and on streams and in graphs."""

import gc

import pytest
import torch

from estoc import linalg
from gpu import capture, filled, hold_up_the_stream
from operands import needs_gpu
from solvers import THRESHOLD, as_tuple

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded_gpu")]

each_type = pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128], ids=str
)
each_square = pytest.mark.parametrize(
    ("count", "size"),
    [(65536, 2), (70000, 8), (8192, 31), (1000, 64), (300, 129), (20, 300), (3, 1025), (1, 4096)],
)
RECTANGLES = [(8192, 8, 8), (500, 100, 37), (500, 37, 100), (20, 300, 300), (3, 700, 1025)]
RECTANGLES += [(1, 4096, 4096), (1, 40000, 5), (1, 10**6, 8)]
each_rectangle = pytest.mark.parametrize("shape", RECTANGLES, ids=str)


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device="cuda")


def identity(size):
    return torch.eye(size, dtype=torch.float64, device="cuda")


def wide(x):
    """A GPU has nothing wider than float64, so that is checked in its own type, as in LAPACK."""
    return x.to(torch.promote_types(x.dtype, torch.float64))


def norm(x):
    return wide(x).abs().sum(-2).amax(-1)


def definite(count, size, dtype=torch.float32):
    a = wide(normal(count, size, size, dtype=dtype))
    a = a @ a.mH / size + identity(size)
    return ((a + a.mH) / 2).to(dtype)


def assert_small(error, scale, dtype):
    ratios = norm(error) / (scale * torch.finfo(dtype).eps / 2)
    assert scale.isfinite().all()
    assert (ratios < THRESHOLD).all(), f"the worst ratio is {ratios.max()}"


def assert_factors(product, a):
    assert_small(product - a, max(a.shape[-2:]) * norm(a), a.dtype)


def assert_solution(a, x, b):
    assert_small(wide(a) @ wide(x) - b, norm(a) * norm(x), x.dtype)


def interchanged(a, pivots):
    """`torch.lu_unpack` would make a square permutation, which a tall matrix has no room for."""
    order = torch.arange(a.shape[1]).repeat(len(a), 1)
    batch = torch.arange(len(a))
    for row, other in enumerate(pivots.cpu().long().T - 1):
        assert (other >= row).all()
        order[batch, row], order[batch, other] = order[batch, other], order[batch, row]
    return a.take_along_dim(order.to(a.device)[..., None], 1)


@each_type
@each_square
def test_cholesky_and_its_solves(count, size, dtype):
    a, b = definite(count, size, dtype), normal(count, size, size, dtype=dtype)
    lower = linalg.cholesky(a, out=filled(*a.shape, dtype=dtype))
    assert_factors(wide(lower) @ wide(lower).mH, a)
    assert_solution(a, linalg.cholesky_solve(b, lower), b)
    assert_solution(lower, linalg.solve_triangular(lower, b, upper=False), b)
    x = linalg.solve_triangular(lower.mH, b, upper=True, left=False)
    assert_solution(lower, x.mH, b.mH)


@each_type
@each_rectangle
def test_lu(shape, dtype):
    a, inner = normal(*shape, dtype=dtype), min(shape[1:])
    lu, pivots = linalg.lu_factor(a, out=(filled(*shape, dtype=dtype), None))
    lower = wide(lu)[..., :inner].tril(-1)
    assert lower.abs().max() <= (2**0.5 if dtype.is_complex else 1) + 1e-6
    lower.diagonal(0, -2, -1).fill_(1)
    assert_factors(lower @ wide(lu)[:, :inner].triu(), interchanged(a, pivots))


@each_type
@each_square
def test_solves_and_inverses(count, size, dtype):
    a, b = normal(count, size, size, dtype=dtype), normal(count, size, 5, dtype=dtype)
    assert_solution(a, linalg.solve(a, b), b)
    assert_solution(a.mH, linalg.lu_solve(*linalg.lu_factor(a), b, adjoint=True), b)
    x = linalg.inv(a, out=filled(*a.shape, dtype=dtype))
    assert_small(wide(a) @ wide(x) - identity(size), size * norm(a) * norm(x), dtype)


@each_type
@each_rectangle
def test_qr_and_least_squares(shape, dtype):
    count, rows, columns = shape
    a, b = normal(*shape, dtype=dtype), normal(count, rows, 3, dtype=dtype)
    q, r = map(wide, linalg.qr(a))
    assert_factors(q @ r.triu(), a)
    assert_small(q.mH @ q - identity(q.shape[-1]), torch.tensor(rows), dtype)
    packed, tau = linalg.geqrf(a)
    q = linalg.householder_product(packed[..., :rows], tau)
    assert_factors(wide(q) @ wide(packed)[:, :columns].triu(), a)

    x = linalg.lstsq(a, b).solution
    misfit = b - wide(a) @ wide(x)
    scale = max(rows, columns) * (norm(a) * norm(x) + norm(b))
    assert_small(wide(a).mH @ misfit, norm(a) * scale, dtype)


def test_a_batch_whose_offsets_pass_2_to_the_32():
    stride = 2**31 + 64
    a = definite(3, 40)
    spread = filled(2 * stride + 1600, dtype=torch.float32).as_strided(a.shape, (stride, 40, 1))
    lower = wide(linalg.cholesky(spread.copy_(a), out=spread))
    assert_factors(lower @ lower.mH, a)


CALLS = {
    "cholesky_ex": linalg.cholesky_ex,
    "lu_factor_ex": linalg.lu_factor_ex,
    "qr": linalg.qr,
    "solve_ex": lambda a: linalg.solve_ex(a, a[..., :3]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
each_path = pytest.mark.parametrize(("count", "size"), [(1000, 24), (4, 1500)])


def assert_same(found, expected):
    for one, other in zip(as_tuple(found), as_tuple(expected), strict=True):
        assert torch.equal(one, other)


@each_call
@each_path
def test_a_bad_matrix_hangs_nothing_and_spoils_no_other(call, count, size):
    a = definite(count, size)
    clean = call(a)
    a[1::4], a[3::4] = torch.nan, 0
    assert_same(*(tuple(each[::2] for each in results) for results in (call(a), clean)))


@each_call
@each_path
def test_a_graph_replays_with_new_values(call, count, size):
    a = definite(count, size)
    graph, results = capture(lambda: call(a))
    for _ in range(3):
        a.copy_(definite(count, size))
        graph.replay()
        assert_same(results, call(a))


@each_call
@each_path
def test_two_streams_share_nothing_and_wait_for_their_own_work(call, count, size):
    values = [definite(count, size) for _ in range(2)]
    expected = list(map(call, values))
    work = [(torch.cuda.Stream(), torch.zeros_like(a), []) for a in values]
    torch.cuda.synchronize()
    for (stream, a, _), own in zip(work, values, strict=True):
        with torch.cuda.stream(stream):
            hold_up_the_stream()
            a.copy_(own)
    for _ in range(5):
        for stream, a, results in work:
            with torch.cuda.stream(stream):
                results.append(call(a))
    torch.cuda.synchronize()
    for (*_, results), right in zip(work, expected, strict=True):
        for result in results:
            assert_same(result, right)


@each_call
@each_path
def test_memory_comes_from_pytorch_and_goes_back(call, count, size):
    a = definite(count, size)
    gc.collect()
    before = torch.cuda.memory_allocated()
    results = call(a)
    assert torch.cuda.memory_allocated() >= before + sum(each.nbytes for each in results)
    del results
    assert torch.cuda.memory_allocated() == before
