"""Autograd through Estoc's calls, against PyTorch's own in float64."""

import gc

import pytest
import torch
from torch.autograd import forward_ad

import estoc
from estoc import expr, linalg
from torch_calls import DEVICE, DIFFERENTIABLE, assert_near, each_of, results_and_gradients, widened


def normal(*shape, dtype=torch.float32, grad=True):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(DEVICE, dtype).requires_grad_(grad)


@each_of(DIFFERENTIABLE)
def test_results_and_gradients(pair):
    inputs = pair.inputs()
    found = results_and_gradients(pair.own, inputs)
    assert_near(found, results_and_gradients(pair.reference, widened(inputs)), pair.dtype)
    assert [each.dtype for each in found[-len(inputs) :]] == [each.dtype for each in inputs]


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["gemm", "bias and GELU", "conv", "routed experts", "solve", "cholesky"]
)
def test_gradients_of_gradients(name):
    def penalty(function):
        def second(*inputs):
            return torch.autograd.grad(function(*inputs).square().sum(), inputs, create_graph=True)

        return second

    pair = DIFFERENTIABLE[name]
    inputs = pair.inputs()
    exact = results_and_gradients(penalty(pair.reference), widened(inputs))
    assert_near(results_and_gradients(penalty(pair.own), inputs), exact, pair.dtype)


@pytest.mark.parametrize("c_shape", [None, (), (6,), (5, 1), (2, 5, 6)], ids=str)
@pytest.mark.parametrize("by_columns", [False, True])
def test_a_linear_layers_short_way(c_shape, by_columns):
    def twice(function):
        def second(a, b, *c):
            y = function(*((a.mT, b.mT) if by_columns else (a, b)), *c)
            return y, *torch.autograd.grad(y.square().sum(), (a, b, *c), create_graph=True)

        return second

    def own(*operands):
        result = estoc.gemm(*operands)
        assert result.grad_fn.name() == "LinearBackward"
        return result

    shapes = [(2, 8, 5), (6, 8)] if by_columns else [(2, 5, 8), (8, 6)]
    inputs = [normal(*shape) for shape in (*shapes, c_shape) if shape is not None]
    exact = results_and_gradients(twice(lambda a, b, c=0: a @ b + c), widened(inputs))
    assert_near(results_and_gradients(twice(own), inputs), exact, torch.float32)


def test_16_bits_keep_the_side_of_a_kink():
    """The sum is 257, which bfloat16 would round to 256, and so put on relu's flat side."""
    a = torch.tensor([[256.0, 1.0]], device=DEVICE, dtype=torch.bfloat16, requires_grad=True)
    ones = torch.ones(2, 1, device=DEVICE, dtype=torch.bfloat16)
    y = estoc.gemm(a, ones, epilogue=lambda y: expr.relu(y - 256))
    assert y.item() == 1
    assert torch.autograd.grad(y, a)[0].tolist() == [[1, 1]]


def test_an_inverted_condition():
    a, b = normal(5, 8), normal(8, 6)
    found = estoc.gemm(a, b, epilogue=lambda y: expr.where(~(y > 0), 0, y))
    gradients = (torch.autograd.grad(y.sum(), a) for y in (found, (a @ b).relu()))
    torch.testing.assert_close(*gradients)


def test_an_affine_epilogue_keeps_no_product():
    def saved_sizes(epilogue):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: sizes.append(x.numel()) or x, lambda x: x
        ):
            estoc.gemm(normal(5, 8), normal(8, 6), epilogue=epilogue, args=(normal(6),))
        return sizes

    assert saved_sizes(lambda y, bias: 2 * y + bias) == [40, 48, 6]
    assert saved_sizes(lambda y, bias: expr.gelu(y + bias)) == [40, 48, 6, 30]


def test_an_array_that_no_gradient_reads_may_change():
    def residual(product, x, w):
        x, c = x * 1, x * 2
        x += product(x, w, c)
        c += 1
        return torch.autograd.grad((x * c).sum(), leaf)

    leaf, frozen = normal(5, 8), normal(8, 8, grad=False)
    torch.testing.assert_close(
        residual(estoc.gemm, leaf, frozen), residual(lambda x, w, c: x @ w + c, leaf, frozen)
    )


@pytest.mark.parametrize("frozen", [0, 1])
@each_of(
    {name: pair for name, pair in DIFFERENTIABLE.items() if pair.shapes[1:] and name != "lu_solve"}
)
def test_gradients_beside_a_frozen_array(pair, frozen):
    def others(function, inputs):
        def partly(*rest):
            return function(*rest[:frozen], inputs[frozen].detach(), *rest[frozen:])

        return results_and_gradients(partly, [*inputs[:frozen], *inputs[frozen + 1 :]])

    inputs = pair.inputs()
    assert_near(others(pair.own, inputs), others(pair.reference, widened(inputs)), pair.dtype)


def test_no_tensor_waits_for_the_garbage_collector():
    pair = DIFFERENTIABLE["bias and GELU"]
    results_and_gradients(pair.own, pair.inputs())
    gc.collect(1)
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        results_and_gradients(pair.own, pair.inputs())
        gc.collect(1)
        assert not [each.shape for each in gc.garbage if isinstance(each, torch.Tensor)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@pytest.mark.parametrize(
    "after",
    [
        torch.sgn,
        lambda y: (torch.complex(y.detach(), y).conj() * (1 + 2j)).real,
        lambda y: y.gather(0, torch.tensor([[0, 2]], device=DEVICE), sparse_grad=True),
    ],
    ids=["zero", "negated", "sparse"],
)
def test_a_gradient_that_is_not_plain_memory(after):
    a, b = normal(5, 8), normal(8, 6)
    gradients = (torch.autograd.grad(after(y).sum(), a) for y in (estoc.gemm(a, b), a @ b))
    torch.testing.assert_close(*gradients)


def test_a_backward_pass_under_hooks_for_saved_tensors():
    pair = DIFFERENTIABLE["bias and GELU"]
    inputs = pair.inputs()
    with torch.autograd.graph.save_on_cpu():
        found = results_and_gradients(pair.own, inputs)
    assert_near(found, results_and_gradients(pair.reference, widened(inputs)), pair.dtype)


def test_a_weights_gradient_has_its_layout():
    w = normal(6, 8)
    for x in (normal(2, 5, 8), normal(2, 5, 8, grad=False)):
        [gradient] = torch.autograd.grad(estoc.gemm(x, w.T).sum(), w)
        assert gradient.stride() == w.stride()


def test_checkpointing_gives_the_same_gradients():
    pair = DIFFERENTIABLE["bias and GELU"]
    inputs = pair.inputs()

    def again(*x):
        return torch.utils.checkpoint.checkpoint(pair.own, *x, use_reentrant=False)

    torch.testing.assert_close(
        results_and_gradients(again, inputs),
        results_and_gradients(pair.own, inputs),
        rtol=0,
        atol=0,
    )


def half(*shape):
    return normal(*shape, dtype=torch.bfloat16)


LACKING = {
    "qr has no gradient": lambda: linalg.qr(normal(4, 4)),
    "lstsq has no gradient": lambda: linalg.lstsq(normal(4, 4, grad=False), normal(4, 2)),
    "syrk has no gradient": lambda: estoc.syrk(normal(4, 4)),
    "attention has no gradient": lambda: estoc.attention(*[half(1, 1, 4, 8)] * 3),
    "quantize has no gradient": lambda: estoc.quantize(normal(4, 4), torch.int8),
    "an epilogue with sum has": lambda: estoc.gemm(normal(4, 4), normal(4, 4), epilogue=expr.sum),
    "a call with out has": lambda: estoc.gemm(
        normal(4, 4), normal(4, 4), out=normal(4, 4, grad=False)
    ),
    "a narrow format has": lambda: estoc.gemm(estoc.scaled(half(4, 4), 2.0), half(4, 4)),
    "LU has no gradient": lambda: linalg.lu_solve(
        normal(2, 2), torch.ones(2, dtype=torch.int32, device=DEVICE), normal(2, 1)
    ),
    "inside a torch.func transform": lambda: torch.func.grad(lambda a: estoc.gemm(a, a).sum())(
        normal(4, 4)
    ),
    "w requires grad; this call has no gradient": lambda: estoc.compress_2_4(half(4, 4)),
}


@pytest.mark.parametrize("message", LACKING)
def test_a_missing_gradient_is_never_dropped(message):
    with pytest.raises(estoc.Error, match=message):
        LACKING[message]()


def test_a_tangent_is_refused_beside_a_gradient():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(normal(4, 4, grad=False), normal(4, 4, grad=False))
        with pytest.raises(estoc.Error, match="forward-mode tangent"):
            estoc.gemm(normal(4, 4), dual)


def test_bad_input_has_the_same_message_with_a_gradient():
    with pytest.raises(estoc.Error, match="a is 4x5 but b is 4x4; a's columns must equal"):
        estoc.gemm(normal(4, 5), normal(4, 4))
    a = normal(4, 4)
    with pytest.raises(estoc.Error, match="args has type Tensor"):
        estoc.gemm(a, a, epilogue=lambda y, x: y + x, args=a)
    with pytest.raises(estoc.Error, match="the epilogue cannot be traced"):
        estoc.gemm(a, a, epilogue=lambda y: torch.add(a, y, alpha=3))
    with pytest.raises(estoc.Error, match=r"conv: w has type tuple; .* for gating"):
        estoc.conv(a, (a[..., None], a[..., None]), epilogue=lambda g, u: g * u)
