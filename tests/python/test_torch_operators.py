"""Estoc's calls as PyTorch's operators: under torch.compile, autocast and opcheck."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import estoc
from estoc import expr, linalg
from operands import needs_gpu
from torch_calls import DEVICE, DIFFERENTIABLE, Calls, Pair, as_list, each_of, results_and_gradients

BF16 = torch.bfloat16
SQUARE = (2, 6, 6)


def packed():
    generator = torch.Generator().manual_seed(1)
    codes = torch.randint(-8, 8, (128, 16), generator=generator, dtype=torch.int8)
    return estoc.pack_int4(codes.to(DEVICE), torch.ones(1, 16, dtype=BF16, device=DEVICE))


def call(function, *shapes, dtype=torch.float32, usual=False):
    return Pair(function, None, shapes, dtype, usual)


def into_out(a, b, out):
    out = out.clone()
    estoc.gemm(a, b, out, out=out)
    return estoc.syrk(a, beta=1, out=out), out


def in_fp8(x, w):
    rows = estoc.quantize(x, torch.float8_e4m3fn, (1, None))
    columns = estoc.quantize(w, torch.float8_e4m3fn)
    return estoc.gemm(rows, estoc.scaled(columns.q.T, columns.scale))


INFERENCE = {
    "reductions": call(
        lambda a, b: estoc.gemm(
            a, b, epilogue=lambda y: (expr.argmin(y, 1), expr.sum(y, axis=0), expr.amax(y))
        ),
        (5, 8),
        (8, 6),
    ),
    "casts": call(
        lambda a, b: estoc.gemm(
            a, b, out_dtype=torch.float32, epilogue=lambda y: (y, expr.cast(y, torch.int8))
        ),
        (5, 8),
        (8, 6),
        dtype=BF16,
    ),
    "out": call(into_out, (6, 8), (8, 6), (6, 6), usual=True),
    "fp8": call(in_fp8, (5, 32), (16, 32), dtype=BF16),
    "attention": call(
        lambda q, k: estoc.attention(q, k, k, causal=True, return_lse=True),
        (2, 4, 5, 16),
        (2, 2, 9, 16),
        dtype=BF16,
    ),
    "channels last": call(
        lambda x, w: estoc.conv(x.permute(0, 3, 1, 2), w, stride=(2, 1)), (2, 9, 7, 3), (4, 3, 3, 3)
    ),
    "trmm": call(lambda a, b: estoc.trmm(a, b, lower=False), SQUARE, (6, 3)),
    "lu_factor": call(lambda a: linalg.lu_factor_ex(a).pivots, SQUARE, usual=True),
    "qr": call(lambda a: linalg.qr(a, "complete"), (2, 7, 4)),
    "lstsq": call(linalg.lstsq, (2, 7, 4), (2, 7, 3)),
}


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def assert_same(found, expected):
    torch.testing.assert_close(as_list(found), as_list(expected), rtol=0, atol=0)


def compiled(function, **options):
    return torch.compile(function, **{"fullgraph": True, "backend": "aot_eager", **options})


@each_of(DIFFERENTIABLE)
def test_training_compiles_to_one_graph(pair):
    inputs = pair.inputs()
    assert_same(
        results_and_gradients(compiled(pair.own), inputs), results_and_gradients(pair.own, inputs)
    )


@each_of(INFERENCE)
def test_inference_compiles_to_one_graph(pair):
    inputs = pair.inputs(requires_grad=False)
    assert_same(compiled(pair.own)(*inputs), pair.own(*inputs))


@pytest.mark.full
def test_packed_weights_compile():
    weights = packed()
    x = torch.ones(3, 128, dtype=BF16, device=DEVICE)
    assert_same(compiled(lambda x: estoc.gemm(x, weights))(x), estoc.gemm(x, weights))


@pytest.mark.full
@pytest.mark.parametrize("name", ["bias and GELU", "conv", "solve"])
def test_inductor_takes_the_graph(name):
    pair = DIFFERENTIABLE[name]
    inputs = pair.inputs()
    found = results_and_gradients(compiled(pair.own, backend="inductor"), inputs)
    torch.testing.assert_close(found, results_and_gradients(pair.own, inputs))


RESIZED = {
    "gemm": (lambda x, w: estoc.gemm(x, w, epilogue=expr.relu), lambda n: [(n, n + 1, 8), (8, 6)]),
    "conv": (
        lambda x, w: estoc.conv(x, w, stride=2, padding=1),
        lambda n: [(n, 3, 4 * n + 1), (2, 3, 3)],
    ),
    "solve": (linalg.solve, lambda n: [(n, 4, 4), (n, 4, n + 2)]),
}


@pytest.mark.parametrize(
    "name", ["gemm", *(pytest.param(name, marks=pytest.mark.full) for name in ("conv", "solve"))]
)
def test_one_graph_serves_every_size(name):
    function, shapes = RESIZED[name]
    counter = CompileCounterWithBackend("aot_eager")
    own = compiled(function, backend=counter, dynamic=True)
    for size in (11, 13, 20):
        inputs = Pair(None, None, shapes(size)).inputs()
        assert_same(results_and_gradients(own, inputs), results_and_gradients(function, inputs))
    assert counter.frame_count == 1


@pytest.mark.full
def test_sizes_that_were_equal_may_part():
    own = compiled(lambda x, w: estoc.conv(x, w, stride=2), dynamic=True)
    for images, length in [(4, 9), (5, 9), (4, 13)]:
        x, w = Pair(None, None, [(images, 3, length), (2, 3, 3)]).inputs(requires_grad=False)
        assert_same(own(x, w) + 1, estoc.conv(x, w, stride=2) + 1)


@pytest.mark.full
def test_a_side_of_one_may_grow():
    def mean(x, w):
        y = estoc.conv(x, w, stride=2)
        return y.sum(-1) / y.shape[-1]

    own = compiled(mean, dynamic=True)
    for length in (4, 9):
        x, w = Pair(None, None, [(7, 2, length), (5, 2, 3)]).inputs(requires_grad=False)
        assert_same(own(x, w), mean(x, w))


@pytest.mark.full
def test_a_tall_matrix_may_become_square():
    def shapes(a, b):
        return [each.shape for each in linalg.lstsq(a, b)]

    own = compiled(shapes, dynamic=True)
    for rows in (7, 4):
        a, b = Pair(None, None, [(rows, 4), (rows, 3)]).inputs(requires_grad=False)
        assert own(a, b) == shapes(a, b)


@pytest.mark.full
def test_a_size_may_scale_an_epilogue():
    def mean(x, w):
        return estoc.gemm(x, w, epilogue=lambda y: y / x.shape[0])

    own = compiled(mean, dynamic=True)
    for rows in (3, 7):
        inputs = Pair(None, None, [(rows, 8), (8, 6)]).inputs()
        assert_same(results_and_gradients(own, inputs), results_and_gradients(mean, inputs))


@pytest.mark.full
def test_a_size_may_depend_on_the_data():
    def chosen(x, w):
        return estoc.gemm(x[x[:, 0] > 0], w)

    inputs = Pair(None, None, [(9, 8), (8, 128)]).inputs()
    assert_same(
        results_and_gradients(compiled(chosen), inputs), results_and_gradients(chosen, inputs)
    )


@pytest.mark.full
@pytest.mark.parametrize("quantize", [None, "fp8", "int4"])
@torch.no_grad()
def test_an_exported_batch_is_free_though_other_sizes_equal_it(quantize):
    layers = torch.nn.Sequential(torch.nn.Conv1d(4, 4, 2, 4), torch.nn.Linear(4, 4))
    model = estoc.torch.accelerate(layers.to(DEVICE), quantize=quantize)
    example, x = Pair(None, None, [(4, 4, 16), (7, 4, 16)]).inputs(requires_grad=False)
    program = torch.export.export(model, (example,), dynamic_shapes=[{0: torch.export.Dim("n")}])
    assert_same(program.module()(x), model(x))


@each_of(DIFFERENTIABLE | INFERENCE)
def test_opcheck(pair):
    trains = pair.reference is not None
    with Calls() as calls:
        pair.own(*pair.inputs(trains))
    assert calls.seen
    for operator, (arrays, *rest) in calls.seen:
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in arrays]
        # PyTorch cannot compare fp8 tensors, which its check of the schema does.
        same_bits = [x.view(torch.int8) if x.dtype == torch.float8_e4m3fn else x for x in leaves]
        torch.library.opcheck(operator, (same_bits, *rest))


def test_meta_tensors_give_shapes():
    x = torch.empty(2, 9, 9, 3, device="meta").permute(0, 3, 1, 2)
    y = estoc.conv(x, torch.empty(4, 3, 3, 3, device="meta"), stride=2)
    assert (y.device.type, y.shape, y.stride()) == ("meta", (2, 4, 4, 4), (64, 1, 16, 4))


def test_meta_tensors_have_gradients_and_mix_with_no_others():
    w = torch.empty(3, 3, device="meta", requires_grad=True)
    assert torch.autograd.grad(estoc.gemm(w, w).sum(), w)[0].shape == w.shape
    with pytest.raises(estoc.Error, match="but another is on meta; all operands must"):
        estoc.gemm(torch.ones(3, 3, device=DEVICE), w)


def test_autocast_lowers_products_and_raises_solvers():
    x, w, bias = Pair(None, None, [(5, 8), (8, 5), (5,)]).inputs()
    with torch.autocast(DEVICE, BF16):
        y = estoc.gemm(x, w, bias)
        inverse = linalg.inv(y)
        wide = estoc.gemm(x.double(), w.double())
    assert_same(y.detach(), estoc.gemm(*(each.detach().to(BF16) for each in (x, w, bias))))
    assert (inverse.dtype, wide.dtype) == (torch.float32, torch.float64)
    assert torch.autograd.grad(y.sum(), w)[0].dtype == torch.float32


def test_numpy_arrays_pass_autocast_by():
    a = torch.eye(3).numpy()
    with torch.autocast("cpu"):
        assert (estoc.gemm(a, a) == a).all()


def test_a_plain_call_makes_no_operator_call():
    a = torch.ones(4, 4, device=DEVICE)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True
    ) as trace:
        estoc.gemm(a, a)
        with Calls():
            estoc.gemm(a, a)
    outermost = [event.name for event in trace.events() if event.cpu_parent is None]
    assert outermost.count("estoc::gemm") == 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jit_trace_records_the_call():
    a = torch.ones(4, 4, device=DEVICE)
    traced = torch.jit.trace(lambda x: estoc.gemm(x, x), a)
    assert_same(traced(2 * a), 16 * a)


@needs_gpu
@pytest.mark.parametrize("name", ["bias and GELU", "conv"])
def test_a_compiled_step_replays_as_a_cuda_graph(name):
    pair = DIFFERENTIABLE[name]
    own = torch.compile(pair.own, fullgraph=True, mode="reduce-overhead")
    for turn in range(4):
        inputs = [(each.detach() + turn).requires_grad_() for each in pair.inputs()]
        torch.testing.assert_close(
            results_and_gradients(own, inputs), results_and_gradients(pair.own, inputs)
        )
