"""Convolution at sizes that are too large for the simulator, and on streams and in graphs."""

import gc
from dataclasses import replace

import pytest
import torch

import estoc
from convolution import COMPUTES, FORWARD, GRAD_WEIGHT, Layer, each_pass
from exact import integers
from gpu import capture, filled, hold_up_the_stream
from operands import needs_gpu

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded_gpu")]

LAYERS = {
    "stem": Layer(3, 64, (224, 224), taps=7, stride=2, padding=3, images=16),
    "early": Layer(64, 64, (56, 56), images=32),
    "grouped": Layer(256, 256, (28, 28), groups=32, images=32),
    "depthwise": Layer(96, 96, (56, 56), taps=7, padding=3, groups=96, images=32),
    "one image": Layer(256, 256, (14, 14), images=1),
}
MORE_LAYERS = {
    "late": Layer(512, 512, (7, 7), images=128),
    "wide": Layer(320, 320, (64, 64), images=4),
    "halving": Layer(128, 256, (56, 56), stride=2, images=16),
    "pointwise": Layer(256, 1024, (14, 14), taps=1, padding=0, images=64),
    "dilated": Layer(256, 256, (33, 33), padding=12, dilation=12, images=4),
    "odd": Layer(75, 131, (45, 51), images=7),
    "patches": Layer(3, 768, (224, 224), taps=16, stride=16, padding=0, images=8),
    "halving depthwise": Layer(144, 144, (56, 56), stride=2, groups=144, images=32),
    "audio": Layer(80, 512, (3000,), images=8),
    "video": Layer(64, 128, (8, 28, 28), stride=(1, 2, 2), images=4),
    "many images": Layer(16, 16, (2, 2), images=70000),
}
each_usual_layer = pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)


def channels_last(make, shape, **keywords):
    return make(shape[0], *shape[2:], shape[1], **keywords).movedim(-1, 1)


def operands(name, layer, make=integers, **keywords):
    shapes = layer.shapes
    return {
        key: channels_last(make, shapes[key], **keywords) for key in shapes if key != COMPUTES[name]
    }


def normal(*shape):
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def run(name, layer, tensors, **keywords):
    return getattr(estoc, name)(*layer.arguments(name, tensors), **layer.geometry, **keywords)


def assert_exact(result, name, layer, tensors):
    """cuDNN may take a transform that rounds, so its whole sums are rounded back."""
    exact = layer.in_pytorch(name, {key: one.double() for key, one in tensors.items()}).round()
    torch.testing.assert_close(result, exact.to(result.dtype), rtol=0, atol=0)


@each_pass
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("layer", (LAYERS | MORE_LAYERS).values(), ids=LAYERS | MORE_LAYERS)
def test_layers_of_real_networks(name, layer, dtype):
    tensors = operands(name, layer, dtype=dtype)
    out = channels_last(filled, layer.shapes[COMPUTES[name]], dtype=dtype)
    assert_exact(run(name, layer, tensors, out=out), name, layer, tensors)


@each_pass
@each_usual_layer
def test_channels_first_into_float32(name, layer):
    tensors = {
        key: one.contiguous() for key, one in operands(name, layer, dtype=torch.half).items()
    }
    assert_exact(run(name, layer, tensors, out_dtype=torch.float32), name, layer, tensors)


@each_usual_layer
@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn], ids=str)
def test_eight_bits(layer, dtype):
    tensors = {key: one.to(dtype) for key, one in operands(FORWARD, layer).items()}
    assert_exact(run(FORWARD, layer, tensors), FORWARD, layer, tensors)


@each_pass
@each_usual_layer
def test_every_run_gives_the_same_bits(name, layer):
    tensors = operands(name, layer, normal)
    first = run(name, layer, tensors, out_dtype=torch.float32)
    for _ in range(10):
        assert torch.equal(run(name, layer, tensors, out_dtype=torch.float32), first)


def far_apart(tensor):
    """A copy of three images, whose offsets pass 2^31 and 2^32."""
    stride = 2**31 + 64
    flat = filled(2 * stride + tensor[0].numel(), value=0)
    return flat.as_strided(tensor.shape, (stride, *tensor.stride()[1:])).copy_(tensor), flat


@each_pass
@each_usual_layer
def test_a_small_view_whose_offsets_pass_2_to_the_32(name, layer):
    layer = replace(layer, images=3)
    tensors = operands(name, layer)
    spread = {key: one if key == "w" else far_apart(one)[0] for key, one in tensors.items()}
    out = flat = channels_last(filled, layer.shapes[COMPUTES[name]])
    if name != GRAD_WEIGHT:
        out, flat = far_apart(out)
    assert_exact(run(name, layer, spread, out=out), name, layer, tensors)
    out.zero_()
    assert not flat.any()


@each_pass
@pytest.mark.parametrize("groups", [1, 64])
def test_dense_tensors_of_over_2_to_the_32_elements(name, groups):
    """All images are zero but the first and the last."""
    ends = Layer(64, 64, (128, 128), groups=groups)
    layer, tensors = replace(ends, images=4100), operands(name, ends)
    large = dict(tensors)
    for key in tensors.keys() - {"w"}:
        large[key] = channels_last(filled, layer.shapes[key], value=0)
        large[key][:: layer.images - 1] = tensors[key]
    result = run(name, layer, large, out=channels_last(filled, layer.shapes[COMPUTES[name]]))
    if name != GRAD_WEIGHT:
        assert not result[1:-1].any()
        result = result[:: layer.images - 1]
    assert_exact(result, name, ends, tensors)


@each_pass
@each_usual_layer
def test_a_graph_replays_with_new_values(name, layer):
    tensors = operands(name, layer)
    graph, result = capture(lambda: run(name, layer, tensors))
    for _ in range(2):
        for key, values in operands(name, layer).items():
            tensors[key].copy_(values)
        graph.replay()
        assert_exact(result, name, layer, tensors)


@each_pass
@each_usual_layer
def test_two_streams_share_nothing_and_wait_for_their_own_work(name, layer):
    values = {torch.cuda.Stream(): operands(name, layer) for _ in range(2)}
    expected = {stream: run(name, layer, tensors) for stream, tensors in values.items()}
    torch.cuda.synchronize()
    late, results = {}, []
    for stream, tensors in values.items():
        with torch.cuda.stream(stream):
            late[stream] = {key: torch.zeros_like(one) for key, one in tensors.items()}
            hold_up_the_stream()
            for key, one in tensors.items():
                late[stream][key].copy_(one)
    for stream in [*values] * 5:
        with torch.cuda.stream(stream):
            results.append((run(name, layer, late[stream]), expected[stream]))
    torch.cuda.synchronize()
    assert all(torch.equal(*pair) for pair in results)


@each_pass
@each_usual_layer
def test_the_workspace_goes_back_to_pytorch(name, layer):
    tensors = operands(name, layer)
    gc.collect()
    before = torch.cuda.memory_allocated()
    run(name, layer, tensors)
    assert torch.cuda.memory_allocated() == before
