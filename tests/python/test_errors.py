"""Bad input raises estoc.Error, with its exact text, before anything is written."""

import warnings

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import estoc
from operands import BF16, FP16, FP32, NUMPY, TORCH_KINDS, Guarded, needs_gpu, normal, poisoned

VALUES = normal((8, 8), FP16)
FORMATS = (
    "Estoc's number formats are float16, bfloat16, float32, float64, float8_e4m3fn, float8_e5m2, "
    "int8, uint8, int32, int64, complex64 and complex128"
)
NO_MEMORY = (
    "is a tensor with no strided memory of its own; "
    "it must not be nested, freed or inside a torch.func transform"
)

each_array = pytest.mark.parametrize("name", ["a", "b", "c", "out"])
each_device = pytest.mark.parametrize("tensors", TORCH_KINDS, ids=str)


def refusal(kind, **replacements):
    """Gives the error of a call that is good but for the replaced arguments."""
    out = poisoned(kind, VALUES.shape, FP16)
    good = {name: kind.array(VALUES) for name in "abc"} | {"out": out.array}
    with pytest.raises(estoc.Error) as caught:
        estoc.gemm(**good | replacements)
    out.assert_unchanged()
    return str(caught.value)


@pytest.mark.parametrize(
    ("shapes", "text"),
    [
        ({"a": ()}, "a is a scalar; it must have at least one axis"),
        ({"b": ()}, "b is a scalar; it must have at least one axis"),
        ({"a": (8, 6)}, "a is 8x6 but b is 8x8; a's columns must equal b's rows"),
        (
            {"a": (2, 8, 8), "b": (3, 8, 8)},
            "a is 2x8x8 but b is 3x8x8; their batch axes must broadcast, by being equal or 1",
        ),
        ({"b": (8, 4)}, "out is 8x8 but a @ b is 8x4; out must have the product's shape"),
        ({"c": (2, 8)}, "c is 2x8 but a @ b is 8x8; c must broadcast to the product's shape"),
        ({"c": (1, 8, 8)}, "c is 1x8x8 but a @ b is 8x8; c must broadcast to the product's shape"),
    ],
)
def test_shapes_that_do_not_fit(kind, shapes, text):
    arrays = {name: kind.array(np.zeros(shape, FP16)) for name, shape in shapes.items()}
    assert refusal(kind, **arrays) == f"gemm: {text}"


TYPES = "it must be a float of 8 to 64 bits, complex64, complex128, int8 or uint8"


@pytest.mark.parametrize(
    ("name", "dtype", "text"),
    [
        ("a", FP32, "a is float32 but b is float16; a and b must have the same type"),
        ("b", np.float64, "a is float16 but b is float64; a and b must have the same type"),
        ("b", np.int64, f"b is int64; {TYPES}"),
        ("a", np.int32, f"a is int32; {TYPES}"),
        ("out", np.int32, "out is int32 but a and b are float16; out must be float16 or float32"),
        ("b", BF16, "a is float16 but b is bfloat16; a and b must have the same type"),
        ("c", BF16, "c is bfloat16 but a and b are float16; c must be float16 or float32"),
        ("out", BF16, "out is bfloat16 but a and b are float16; out must be float16 or float32"),
    ],
)
def test_types_that_do_not_fit(kind, name, dtype, text):
    assert refusal(kind, **{name: kind.array(VALUES.astype(dtype))}) == f"gemm: {text}"


def test_out_dtype_that_does_not_fit():
    assert refusal(NUMPY, out=None, out_dtype="bfloat16") == (
        "gemm: out is bfloat16 but a and b are float16; out must be float16 or float32"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a", "out overlaps a in memory; out may share no element with a"),
        ("b", "out overlaps b in memory; out may share no element with b"),
        ("c", "out overlaps c in memory; out must be exactly c, or share no element with it"),
    ],
)
def test_out_that_overlaps_an_input(kind, name, text):
    shared = Guarded(kind, VALUES)
    assert refusal(kind, out=shared.array, **{name: shared.array.T}) == f"gemm: {text}"
    shared.assert_unchanged()


def test_out_that_overlaps_itself(kind):
    out = kind.strided(kind.array(VALUES.ravel()), (8, 8), (0, 1), 0)
    assert refusal(kind, out=out) == (
        "gemm: out is 8x8 with strides (0, 1); its elements may not overlap one another"
    )


def test_a_read_only_out():
    out = VALUES.copy()
    out.flags.writeable = False
    assert refusal(NUMPY, out=out) == "gemm: out is read-only; it must be writable"


@each_array
def test_a_misaligned_address(name):
    array = np.ndarray((8, 8), FP16, np.zeros(256, np.uint8), offset=1)
    assert refusal(NUMPY, **{name: array}) == (
        f"gemm: {name}'s address is 1 past a multiple of 2; "
        "float16 elements must be aligned to their size"
    )


@needs_gpu
@pytest.mark.parametrize("name", ["b", "c", "out"])
def test_mixed_devices(name):
    cpu, gpu = TORCH_KINDS
    assert refusal(gpu, **{name: cpu.array(VALUES)}) == (
        f"gemm: a is on GPU 0 but {name} is on the host; all operands must be on the same device"
    )


@each_array
def test_a_list(kind, name):
    pair = ", or a tuple of two" if name == "b" else ""
    assert refusal(kind, **{name: [[1.0]]}) == (
        f"gemm: {name} has type list; it must be an array of NumPy, PyTorch, CuPy or JAX{pair}"
    )


@pytest.mark.parametrize("name", ["a", "b"])
def test_none_for_a_factor(name):
    assert refusal(NUMPY, **{name: None}) == (
        f"gemm: {name} has type NoneType; it must be an array of NumPy, PyTorch, CuPy or JAX"
    )


@each_array
@pytest.mark.parametrize("dtype", ["int16", "bool"])
def test_an_unknown_number_format(kind, name, dtype):
    array = kind.array(np.zeros((8, 8), dtype))
    assert refusal(kind, **{name: array}) == f"gemm: {name} is {dtype}; {FORMATS}"


@each_array
def test_too_many_axes(kind, name):
    array = kind.array(VALUES.reshape((1,) * 7 + (8, 8)))
    assert refusal(kind, **{name: array}) == f"gemm: {name} has 9 axes; an array may have at most 8"


@pytest.mark.parametrize("name", ["b", "c", "out"])
@each_device
def test_mixed_kinds(tensors, name):
    rule = "all arrays must be of one kind"
    assert refusal(tensors, **{name: VALUES.copy()}) == (
        f"gemm: {name} is a NumPy array but a is a PyTorch tensor; {rule}"
    )
    assert refusal(NUMPY, **{name: tensors.array(VALUES)}) == (
        f"gemm: {name} is a PyTorch tensor but a is a NumPy array; {rule}"
    )


@pytest.mark.parametrize("name", ["alpha", "beta"])
@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("2", "has type str; it must be a real or a complex number"),
        (None, "has type NoneType; it must be a real or a complex number"),
        (1j, "has an imaginary part but a is float16; it must be real"),
        (np.complex64(1j), "has an imaginary part but a is float16; it must be real"),
        (torch.tensor(2.0), "has type Tensor; it must be a real or a complex number"),
        (1e39, "is 1e+39; it must be within the range of float32"),
        (10**400, "is out of range; it must fit in a float64"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_scalar(name, value, text):
    assert refusal(NUMPY, **{name: value}) == f"gemm: {name} {text}"


@pytest.mark.parametrize(
    ("out_dtype", "found"),
    [("fp32", "fp32"), (torch.int16, "int16"), (np.uint32, "uint32"), (float, "float"), (32, "32")],
)
def test_an_unknown_out_dtype(out_dtype, found):
    assert refusal(NUMPY, out_dtype=out_dtype) == f"gemm: out_dtype is {found}; {FORMATS}"


def test_out_dtype_that_contradicts_out(kind):
    assert refusal(kind, out_dtype="float32") == (
        "gemm: out is float16 but out_dtype is float32; they must agree"
    )


@each_array
@pytest.mark.parametrize(
    ("array", "text"),
    [
        (
            VALUES.astype(FP16.newbyteorder()),
            "is byte-swapped; its bytes must be in this machine's order",
        ),
        (
            np.ma.masked_less(VALUES, 0),
            "is a masked array; Estoc cannot honour a mask, so pass its filled()",
        ),
        (
            np.zeros((8, 8), [("value", FP16), ("tag", np.uint8)])["value"],
            "has a stride of 3 bytes on axis 1; it must be a multiple of the element's 2 bytes",
        ),
    ],
    ids=["byte-swapped", "masked", "packed records"],
)
def test_an_unusable_numpy_array(name, array, text):
    assert refusal(NUMPY, **{name: array}) == f"gemm: {name} {text}"


def freed(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


UNUSABLE_TENSORS = {
    "sparse": (torch.Tensor.to_sparse, "has layout torch.sparse_coo; it must be torch.strided"),
    "nested": (lambda x: torch.nested.nested_tensor([x, x[:4]]), NO_MEMORY),
    "freed": (freed, NO_MEMORY),
    "negated": (
        lambda x: torch.complex(x.float(), x.float()).conj().imag,
        "is lazily negated; its memory must hold its values, so pass its resolve_neg()",
    ),
}


@each_array
@each_device
@pytest.mark.parametrize(("spoil", "text"), UNUSABLE_TENSORS.values(), ids=UNUSABLE_TENSORS)
def test_an_unusable_tensor(tensors, name, spoil, text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Nested tensors say that they are a prototype.
        tensor = spoil(tensors.array(VALUES))
    assert refusal(tensors, **{name: tensor}) == f"gemm: {name} {text}"


@each_device
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forward_mode_tangent(tensors):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(tensors.array(VALUES), tensors.array(VALUES))
        assert refusal(tensors, b=dual) == (
            "gemm: b has a forward-mode tangent; Estoc has only reverse mode, so pass its primal"
        )


@each_device
def test_a_tensor_inside_vmap(tensors):
    with pytest.raises(estoc.Error) as caught:
        torch.vmap(lambda row: estoc.gemm(row, row))(tensors.array(VALUES))
    assert str(caught.value) == f"gemm: a {NO_MEMORY}"
