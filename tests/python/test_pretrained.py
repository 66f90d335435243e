"""Models that others wrote and trained give the same predictions on Estoc. It downloads them."""

import copy

import pytest
import torch

from estoc.torch import accelerate
from torch_calls import DEVICE

pytestmark = pytest.mark.full
GPT2 = "openai-community/gpt2"


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


@pytest.fixture
def gpt2(transformers):
    """With a few tokens."""
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    tokens = transformers.AutoTokenizer.from_pretrained(GPT2)(
        "One, two, three,", return_tensors="pt"
    )
    return model.to(DEVICE), tokens.input_ids.to(DEVICE)


def exact_logits(model, inputs):
    wide = inputs.double() if inputs.is_floating_point() else inputs
    return copy.deepcopy(model).double()(wide).logits


def error(found, exact):
    return float((found - exact).norm() / exact.norm())


def assert_as_good_as_stock(model, inputs):
    """And on Estoc, since some bit differs."""
    exact, stock = exact_logits(model, inputs), model(inputs).logits
    state = {name: value.clone() for name, value in model.state_dict().items()}
    found = accelerate(model)(inputs).logits
    assert not torch.equal(found, stock)
    assert error(found, exact) <= 4 * max(error(stock, exact), torch.finfo(found.dtype).eps)
    assert torch.equal(found[..., -1, :].argmax(-1), exact[..., -1, :].argmax(-1))
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@torch.no_grad()
def test_gpt2(gpt2, dtype):
    model, tokens = gpt2
    assert_as_good_as_stock(model.to(dtype), tokens)


@pytest.mark.parametrize("quantize", ["fp8", "int4"])
@torch.no_grad()
def test_quantised_gpt2_counts_on(transformers, gpt2, quantize):
    model, tokens = gpt2
    logits = accelerate(model.bfloat16(), quantize=quantize)(tokens).logits
    assert (
        transformers.AutoTokenizer.from_pretrained(GPT2).decode(logits[0, -1].argmax()) == " four"
    )


def test_the_gradients_of_gpt2(gpt2):
    model, tokens = gpt2
    del model.transformer.h[2:]

    def gradients(of):
        loss = torch.nn.functional.cross_entropy(of(tokens).logits[0, :-1], tokens[0, 1:])
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss, [*of.parameters()])])

    exact, stock = gradients(copy.deepcopy(model).double()), gradients(model)
    assert error(gradients(accelerate(model)), exact) <= 4 * error(stock, exact)


@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@torch.no_grad()
def test_resnet18(transformers, dtype, order):
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    places = torch.linspace(-9, 9, 64)
    rings = (places.hypot(places[:, None]) + torch.arange(3).view(1, 3, 1, 1)).sin()
    where = {"device": DEVICE, "dtype": dtype, "memory_format": order}
    assert_as_good_as_stock(model.to(**where), rings.to(**where))
