"""`accelerate` changes where a model's layers run, and nothing else."""

import copy
import io

import pytest
import torch
from torch import nn

import estoc
from torch_calls import DEVICE, Calls, assert_near

full = pytest.mark.full
LAYERS = {
    "linear": (lambda: nn.Linear(8, 6), (2, 5, 8)),
    "conv": (lambda: nn.Conv2d(4, 6, 3, 2, 1, groups=2), (2, 4, 7, 6)),
    "no bias": (lambda: nn.Linear(8, 6, bias=False), (8,)),
    "same": (lambda: nn.Conv1d(3, 4, 4, padding="same", dilation=3), (3, 15)),
    "reflected": (lambda: nn.Conv3d(2, 3, 3, padding=1, padding_mode="reflect"), (1, 2, 3, 4, 5)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, (1, 0), groups=2), (2, 4, 4, 3)),
    "weight norm": (lambda: nn.utils.parametrizations.weight_norm(nn.Linear(8, 6)), (5, 8)),
}


def made(make):
    torch.manual_seed(0)
    return make().to(DEVICE)


def mlp():
    return nn.Sequential(nn.Linear(200, 48), nn.GELU(), nn.Linear(48, 24))


def step(model, x):
    x = x.clone().requires_grad_()
    y = model(x)
    return [y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "name", ["linear", "conv", *(pytest.param(name, marks=full) for name in list(LAYERS)[2:])]
)
def test_a_layer_trains_as_it_did(name):
    make, shape = LAYERS[name]
    model, stock = estoc.torch.accelerate(made(make)), made(make).double()
    x = torch.randn(shape, device=DEVICE)
    assert_near(step(model, x), step(stock, x.double()), torch.float32)
    with Calls() as calls:
        model(x)
    assert calls.seen


@torch.no_grad()
def test_weights_at_any_address():
    """As a safetensors file gives them."""
    layer, x = nn.Linear(3, 2), torch.ones(1, 3)
    layer.weight.data = torch.frombuffer(bytearray(25), dtype=torch.float32, offset=1).view(2, 3)
    layer.weight.fill_(2)
    assert torch.equal(estoc.torch.accelerate(layer)(x)[0], layer.bias + 6)


def test_an_output_layer_that_shares_an_embedding_is_not_quantised():
    model = made(lambda: nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 9)))
    model[1].weight = model[0].weight
    tokens = torch.arange(9, device=DEVICE)
    exact = copy.deepcopy(model).double()(tokens)
    assert_near([estoc.torch.accelerate(model, quantize="int4")(tokens)], [exact], torch.float32)


@pytest.mark.parametrize("quantize", [None, pytest.param("fp8", marks=full), "int4"])
def test_the_state_is_unchanged_and_copies_are_independent(quantize):
    model = made(mlp)
    state, parameters = copy.deepcopy(model.state_dict()), list(model.parameters())
    assert estoc.torch.accelerate(model, quantize=quantize) is model
    assert all(old is new for old, new in zip(parameters, model.parameters(), strict=True))
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    file = io.BytesIO()
    torch.save(model, file)
    twins = [copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False)]
    x = torch.randn(3, 200, device=DEVICE)
    with torch.no_grad():
        before = model(x)
        model.load_state_dict({key: torch.zeros_like(value) for key, value in state.items()})
        assert not model(x).any()
        assert all(torch.equal(twin(x), before) for twin in twins)


@full
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("quantize", ["fp8", "int4"])
def test_quantised_weights_are_within_their_rounding(quantize, dtype):
    layer = made(lambda: nn.Linear(200, 48)).to(dtype)
    weights = layer.weight.detach().double()
    estoc.torch.accelerate(layer, quantize=quantize)
    with torch.no_grad():
        x = torch.eye(200, device=DEVICE, dtype=dtype)
        found = layer(x).double() - layer.bias
        assert torch.equal(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), layer(x))
    # Half a step of e4m3's three bits, or of fifteen over the range; and roundings to 16 bits.
    greatest = weights.abs().max()
    assert (found - weights.T).abs().max() <= greatest * (
        1 / 16 if quantize == "fp8" else 1 / 15
    ) + greatest * 2**-6
    assert not torch.allclose(found, weights.T, atol=1e-3)


def test_a_quantised_layer_drops_no_gradient_and_can_be_undone():
    model = estoc.torch.accelerate(made(mlp), quantize="int4")
    x = torch.randn(3, 200, device=DEVICE)
    with pytest.raises(estoc.Error, match="a quantised layer has no gradient"):
        model(x)
    assert not list(estoc.torch.accelerate(model).buffers())
    assert_near([model(x)], [made(mlp).double()(x.double())], torch.float32)


def test_layers_that_compute_something_else_are_left_alone():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    class Coded(torch.Tensor):
        """It has a `__torch_function__`, so it may give `linear` another meaning."""

    patched, subclassed = nn.Linear(2, 2), nn.Linear(2, 2)
    subclassed.weight = nn.Parameter(subclassed.weight.data.as_subclass(Coded))
    patched.forward = own = lambda x: x
    layers = [
        Doubling(2, 2),
        subclassed,
        nn.ConvTranspose1d(2, 2, 3, output_padding=1, dilation=2),
    ]
    estoc.torch.accelerate(nn.ModuleList([patched, *layers]))
    assert patched.forward is own
    assert not any("forward" in vars(layer) for layer in layers)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@torch.no_grad()
def test_inputs_that_estoc_does_not_take_go_to_pytorch():
    x = torch.randn(3, 8, device=DEVICE)
    linear, conv = made(lambda: nn.Linear(8, 6)), made(lambda: nn.Conv1d(3, 2, 3))
    expected = [linear(x), linear(x), copy.deepcopy(conv).double()(x.double())]
    estoc.torch.accelerate(nn.ModuleList([linear, conv]))
    nested = torch.nested.nested_tensor([x, x[:1]])
    found = [linear(nested)[0], linear(x.to_sparse()), conv.double()(x.double())]
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("quantize", [None, "int4"])
def test_a_computed_weight_is_neither_read_nor_quantised(quantize):
    model, stock = (
        made(lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(8, 6))) for _ in range(2)
    )
    estoc.torch.accelerate(model, quantize=quantize)
    torch.testing.assert_close(model.state_dict(), stock.state_dict(), rtol=0, atol=0)
    x = torch.randn(5, 8, device=DEVICE)
    assert_near(step(model, x), step(stock.double(), x.double()), torch.float32)


@torch.no_grad()
def test_a_replica_of_data_parallel_reads_its_own_weights():
    replica = estoc.torch.accelerate(made(lambda: nn.Linear(8, 6)))._replicate_for_data_parallel()
    replica.weight, replica.bias = torch.ones(6, 8, device=DEVICE), torch.ones(6, device=DEVICE)
    assert replica(torch.ones(8, device=DEVICE)).tolist() == [9] * 6


@pytest.mark.parametrize("quantize", [pytest.param("fp8", marks=full), "int4"])
def test_loading_keeps_the_addresses_that_a_cuda_graph_holds(quantize):
    model = made(mlp)
    with torch.inference_mode():
        before = list(estoc.torch.accelerate(model, quantize=quantize).buffers())
    model.load_state_dict(model.state_dict())
    assert [each.data_ptr() for each in model.buffers()] == [each.data_ptr() for each in before]


@full
@pytest.mark.parametrize("quantize", ["fp8", "int4"])
@torch.no_grad()
def test_a_quantised_layer_follows_autocast(quantize):
    layer = estoc.torch.accelerate(made(lambda: nn.Linear(16, 8)), quantize=quantize)
    x = torch.randn(2, 16, device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        found = layer(x)
    torch.testing.assert_close(found, layer.bfloat16()(x.bfloat16()), rtol=0, atol=0)


@full
def test_a_model_compiles_under_autocast():
    model = estoc.torch.accelerate(made(mlp))
    x = torch.randn(3, 200, device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        found = step(torch.compile(model, fullgraph=True, backend="aot_eager"), x)
        torch.testing.assert_close(found, step(model, x), rtol=0, atol=0)
    assert found[0].dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": len}, "model has type builtin_function_or_method"),
        ({"quantize": "int3"}, "quantize is 'int3'"),
        (
            {"model": nn.Sequential(nn.Linear(2, 2, device="meta")), "quantize": "int4"},
            "0.weight is lazy or on device meta",
        ),
        ({"precision": "half"}, "precision is 'half'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(estoc.Error, match=message):
        estoc.torch.accelerate(**{"model": mlp(), **arguments})
