"""JAX's arrays, eagerly and under its transformations: on the GPU if JAX has one."""

import os
import re

# PyTorch's tests share the process, and so the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import estoc
from array_calls import CASES, FP8, as_list, assert_near, definite, each_case, normals, widened
from estoc import expr, linalg
from operands import FP16, FP32, bits, needs_gpu, normal
from subprocesses import run_python

jax.config.update("jax_num_cpu_devices", 2)

A, B, C = normals((5, 8), (8, 6), (5, 6))
PRODUCT = widened(A) @ B


def on_host(array):
    assert isinstance(array, jax.Array)
    return np.asarray(array)


def on_device(*values):
    return [jnp.asarray(each) for each in values]


def compiled_text(function, *values):
    return jax.jit(function).lower(*values).compile().as_text()


@each_case(sweep=pytest.mark.full)
def test_each_kind_of_call_under_jit(case):
    case.check([on_host(result) for result in as_list(jax.jit(case.own)(*case.inputs))])


@pytest.mark.full
@each_case()
def test_each_kind_of_call_eagerly(case):
    case.check([on_host(result) for result in as_list(case.own(*on_device(*case.inputs)))])


def test_types_follow_jax():
    case = CASES["epilogue"]
    assert [each.dtype for each in jax.eval_shape(case.own, *case.inputs)] == [FP32, np.int32]
    with jax.enable_x64(True):
        assert jax.eval_shape(case.own, *case.inputs)[1].dtype == np.int64
        assert_near(on_host(estoc.gemm(*on_device(widened(A), widened(B)))), PRODUCT, 1e-14)


def test_changed_scalars_and_captured_arrays_are_seen():
    a, b = on_device(A, B)
    for alpha, zero, seed in [(2, 0.0, 0), (3, 0.0, 1), (3, -0.0, 1)]:
        bias = normal((6,), FP32, seed)
        captured = jnp.asarray(bias)
        shifted, signed = estoc.gemm(
            a,
            b,
            alpha=alpha,
            epilogue=lambda y: (y + captured, abs(y) * zero),  # noqa: B023
        )
        assert_near(on_host(shifted), alpha * PRODUCT + bias)
        assert (np.signbit(on_host(signed)) == np.signbit(zero)).all()


def test_the_bits_are_those_of_a_call_on_numpy_arrays_even_for_subnormals():
    tiny = A * np.float32(1e-39)
    expected = estoc.gemm(tiny, B)
    assert expected.all()
    np.testing.assert_array_equal(bits(on_host(jax.jit(estoc.gemm)(tiny, B))), bits(expected))


def test_xla_copies_nothing_around_a_call():
    def layer(x, w):
        return estoc.conv(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1)).transpose(0, 2, 3, 1)

    for function, inputs in [
        (lambda x, w: estoc.gemm(x, w.T), (A, B.T)),
        (lambda x: estoc.gemm(x.transpose(1, 2, 0), x.transpose(1, 0, 2)), normals((3, 4, 5))),
        (layer, normals((2, 7, 6, 4), (3, 3, 4, 6))),
    ]:
        text = compiled_text(function, *inputs)
        assert text.count(" custom-call(") == 1
        assert not re.search(r" (copy|transpose|fusion)\(", text)
        assert_near(on_host(jax.jit(function)(*inputs)), function(*inputs))


def test_out_gives_a_new_array_its_first_values():
    a, b, c, square = on_device(A, B, C, C[:, :5])
    assert_near(on_host(estoc.gemm(a, b, c, out=c)), PRODUCT + C)
    updated = jax.jit(lambda a, out: estoc.syrk(a, beta=1, out=out.T))(a, square)
    assert_near(on_host(updated), np.tril(widened(A) @ A.T) + C[:, :5].T)
    np.testing.assert_array_equal(c, C)
    np.testing.assert_array_equal(square, C[:, :5])


def test_operands_and_named_results_cross_jit():
    x, scale = normals((5, 128), (1, 16), dtype=FP16)
    q = np.random.default_rng(0).integers(-8, 8, (128, 16), np.int8)
    x = jnp.asarray(x)
    quantised = jax.jit(lambda x: estoc.quantize(x, FP8, (1, 64)))(x)
    assert (quantised.q.dtype, quantised.scale.shape, quantised.block) == (FP8, (5, 2), (1, 64))
    weights = estoc.scaled(jax.device_put(estoc.pack_int4(q, scale)), 0.5)
    exact = widened(on_host(x)) @ (q * widened(scale)) / 2
    assert_near(on_host(jax.jit(estoc.gemm)(x, weights)), exact, 2**-9)
    assert jax.jit(linalg.cholesky_ex)(-definite(5)).info == 1


MAPPED = {
    "rows": (lambda a, b: estoc.gemm(a, b, epilogue=expr.relu), [(8, 3), (8, 6)], (1, None), False),
    "matrices": (estoc.gemm, [(2, 5, 8), (8, 6, 3), (5, 6)], (None, 2, None), False),
    "triangles": (estoc.syrk, [(3, 6, 8)], (0,), False),
    "vectors": (estoc.gemm, [(3, 8), (3, 8)], (0, 0), True),
    "a vector by a batch": (estoc.gemm, [(3, 8), (3, 8, 6)], (0, None), True),
    "one vector twice": (lambda a, b: estoc.gemm(a, b, a), [(3, 8), (8, 8)], (0, None), True),
    "a reduction": (
        lambda a, b: estoc.gemm(a, b, epilogue=expr.sum),
        [(3, 5, 8), (8, 6)],
        (0, None),
        True,
    ),
    "only c": (estoc.gemm, [(5, 8), (8, 6), (3, 5, 6)], (None, None, 0), True),
    "info": (lambda a, b: linalg.solve_ex(a, b).info, [(5, 5), (3, 2, 5, 4)], (None, 0), False),
    "solve": (lambda a, b: linalg.solve_ex(a, b).result, [(3, 3, 3), (3, 3)], (0, None), False),
    "solve for vectors": (
        lambda a, b: linalg.solve_ex(a, b).result,
        [(3, 2, 2, 2), (3, 2, 2)],
        (0, 0),
        True,
    ),
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=() if name in ("rows", "matrices", "vectors") else pytest.mark.full
        )
        for name in MAPPED
    ],
)
def test_vmap_is_a_call_for_each_item(name):
    function, shapes, axes, loops = MAPPED[name]
    inputs = normals(*shapes)
    pairs = list(zip(inputs, axes, strict=True))
    items = [
        [x if axis is None else x.take(index, axis) for x, axis in pairs] for index in range(3)
    ]
    expected = np.stack([function(*item) for item in items])
    mapped = jax.vmap(function, axes)
    assert_near(on_host(mapped(*on_device(*inputs))), expected)
    assert ("scan" in str(jax.make_jaxpr(mapped)(*inputs))) == loops


def test_a_derivative_is_refused_unless_the_caller_gives_one():
    a, b = on_device(A, B)
    with pytest.raises(estoc.Error, match=r"gemm: JAX asks for its derivative.*custom_vjp"):
        jax.grad(lambda a: estoc.gemm(a, b).sum())(a)
    product = jax.custom_vjp(lambda a: estoc.gemm(a, b))
    product.defvjp(lambda a: (product(a), None), lambda _, dy: (estoc.gemm(dy, b.T),))
    assert_near(on_host(jax.grad(lambda a: (product(a) * C).sum())(a)), widened(C) @ B.T)


def test_each_shard_runs_its_own_call():
    mesh = Mesh(np.array(jax.devices("cpu")), ("k",))
    specs = (PartitionSpec(None, "k"), PartitionSpec("k"))
    sharded = jax.shard_map(
        lambda a, b: jax.lax.psum(estoc.gemm(a, b), "k"),
        mesh=mesh,
        in_specs=specs,
        out_specs=PartitionSpec(),
    )
    assert_near(on_host(jax.jit(sharded)(A, B)), PRODUCT)
    with pytest.raises(ValueError, match="replication"):
        jax.shard_map(estoc.gemm, mesh=mesh, in_specs=specs, out_specs=PartitionSpec())(A, B)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, b: estoc.gemm(a, a), "gemm: a is 5x8 but b is 5x8"),
        (lambda a, b: estoc.gemm(a, b.astype(FP16)), "float16"),
        (lambda a, b: estoc.gemm(a, b, a), "gemm: c is 5x8"),
        (lambda a, b: estoc.gemm(a, b, out=a + 1), "gemm: out is 5x8"),
        (lambda a, b: estoc.gemm(a, b, epilogue=lambda y: y + a), "5x8"),
        (lambda a, b: estoc.gemm(a, B), "b is a NumPy array but a is a JAX array"),
        (lambda a, b: estoc.gemm(A, b), "b is a JAX array but a is a NumPy array"),
        (lambda a, b: estoc.gemm(a, b, alpha=a[0, 0]), "alpha has type .*; it must be a real"),
        (lambda a, b: estoc.gemm(a, b, epilogue=jnp.tanh), "the epilogue cannot be traced"),
        (lambda a, b: estoc.syrk(a, out=a + 1), "syrk: out is 5x8"),
        (lambda a, b: estoc.conv(a, b[None, :5], out=b), "conv: out is 8x6"),
        (lambda a, b: linalg.inv(a[:, :5], out=b), "inv: .* is 8x6"),
        (lambda a, b: linalg.cholesky(a), "cholesky: .*5x8"),
        (lambda a, b: estoc.compress_2_4(a.astype(FP16)), "w is a JAX array; .*device_put"),
    ],
)
def test_bad_input_is_refused_while_tracing(call, message):
    with pytest.raises(estoc.Error, match=message):
        jax.eval_shape(call, A, B)


def test_arrays_on_two_devices_are_refused():
    here, there = jax.devices()[0], jax.devices("cpu")[1]
    with pytest.raises(
        estoc.Error, match=f"gemm: a is on {here} but b is on {there}; all operands"
    ):
        estoc.gemm(jax.device_put(A, here), jax.device_put(B, there))


def test_a_matrix_that_fails_raises():
    bad = jnp.asarray(-definite(5))
    with pytest.raises(estoc.Error, match=r"^cholesky: .*positive definite"):
        linalg.cholesky(bad)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="positive definite"):
        jax.jit(linalg.cholesky)(bad).block_until_ready()


@needs_gpu
def test_a_chain_of_calls_keeps_its_order_among_xlas_own_work():
    """The sums are long, so they are split and need a workspace."""
    assert jax.default_backend() == "gpu"
    a, b = (
        np.random.default_rng(seed).integers(-1, 2, (256, 16384)).astype(FP16) for seed in range(2)
    )

    @jax.jit
    def chain(a, b):
        def step(total, sign):
            return estoc.gemm(a * sign, b.T, total * 2, out_dtype=FP32), None

        return jax.lax.scan(step, jnp.zeros((256, 256)), jnp.array([1, -1, 1, 1], FP16))[0]

    np.testing.assert_array_equal(chain(a, b), 7 * (a.astype(FP32) @ b.astype(FP32).T))


@pytest.mark.full
def test_jax_is_imported_only_by_its_user_and_needs_no_pytorch():
    script = """
import sys
import estoc
print("jax" in sys.modules)
import jax
ones = jax.numpy.ones((2, 3))
print(jax.jit(estoc.gemm)(ones, estoc.scaled(ones, 2).T).sum(), "torch" in sys.modules)
"""
    assert run_python(script) == "False\n24.0 False\n"
