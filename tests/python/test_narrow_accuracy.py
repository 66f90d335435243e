"""The error bounds that docs/accuracy.md gives, on data that rounds."""

import ml_dtypes
import numpy as np
import pytest

import estoc
from fused import wide
from narrow import (
    E4M3,
    E5M2,
    INT8,
    UINT8,
    fp4,
    full_range,
    narrow_case,
    packed,
    repeated,
    scaled,
    sparse,
)
from operands import BF16, FP16, FP32, KINDS, normal

FASTEST = KINDS[-1]
M, N, K = 16, 64, 4096
SUMMING = (K + 8) * 2.0**-23
RANDOM = np.random.default_rng(0)


def errors(a, b):
    """The greatest, over the terms' magnitudes; and the norm of all, over the product's."""
    case = narrow_case(a, b)
    call, _ = case.arrays(FASTEST)
    found = FASTEST.values(estoc.gemm(**call, out_dtype=FP32))
    exact = case.a @ case.b[0]
    terms = abs(case.a) @ abs(case.b[0])
    return (abs(found - exact) / terms).max(), np.linalg.norm(found - exact) / np.linalg.norm(exact)


def unit(dtype):
    return float(ml_dtypes.finfo(dtype).eps) / 2


def scales(*shape, dtype=FP32):
    return RANDOM.uniform(0.001, 0.02, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
@pytest.mark.parametrize("positive", [False, True])
def test_fp8(dtype, positive):
    a, b = (abs(one) if positive else one for one in (normal((M, K), dtype), normal((K, N), dtype)))
    worst, typical = errors(a, b)
    assert worst <= 136 * 2.0**-13 + SUMMING
    assert typical <= (1e-3 if positive else 2e-4)
    # The cost model would split so long a K, and that promotes the sums too.
    whole_k = estoc.manifest.find("gemm_128x64x64_1x1_cooperative")
    call, _ = narrow_case(a, b).arrays(FASTEST)
    fast = FASTEST.values(whole_k.run(**call, out_dtype=FP32, precision="fast"))
    exact = wide(a) @ wide(b)
    assert (abs(fast - exact) <= 34 / 32 * K * 2.0**-13 * (abs(wide(a)) @ abs(wide(b)))).all()
    assert np.linalg.norm(fast - exact) / np.linalg.norm(exact) <= (0.15 if positive else 2e-3)


def test_fp8_with_block_scales_or_sparsity():
    a, b = normal((M, K), E4M3), normal((K, N), E4M3)
    blocks = scaled(a, scales(M, K // 128), (1, 128)), scaled(b, scales(K // 128, 1), (128, 128))
    for pair in blocks, (sparse(a), b):
        worst, typical = errors(*pair)
        assert worst <= 136 * 2.0**-13 + SUMMING
        assert typical <= 2e-4


def test_scaled_int8():
    a = scaled(full_range(M, K), scales(M, K // 64), (1, 64))
    worst, typical = errors(a, scaled(full_range(K, N, dtype=UINT8), scales(N)))
    assert worst <= SUMMING
    assert typical <= 1e-6


@pytest.mark.parametrize("dtype", [BF16, FP16])
@pytest.mark.parametrize("scale_type", [BF16, FP16, FP32])
@pytest.mark.parametrize("zeros", ["whole", "large", "fractional"])
@pytest.mark.parametrize("bits", [4, 8])
def test_each_weight_is_rounded_once_or_with_any_zero_twice(dtype, scale_type, zeros, bits):
    u, least = unit(dtype), float(ml_dtypes.finfo(dtype).smallest_subnormal)
    codes = 2 ** (bits - 1)
    q, scale = RANDOM.integers(-codes, codes, (128, N)).astype(INT8), scales(4, N, dtype=scale_type)
    # Whole numbers up to 1 / u are exact, and `q - zero` must stay among them.
    most = {"whole": 1 / u - 128, "large": 4 / u, "fractional": codes}[zeros]
    zero = RANDOM.uniform(-most, most, (4, N))
    zero[0, :2] = -most, most
    zero[1] = RANDOM.uniform(-codes, codes, N)
    zero = (zero if zeros == "fractional" else zero.round()).astype(scale_type)
    b = packed(q, scale, zero, 32, estoc.pack_int4 if bits == 4 else estoc.pack_int8)
    call, _ = narrow_case(np.eye(128).astype(dtype), b).arrays(FASTEST)
    error = abs(FASTEST.values(estoc.gemm(**call, out_dtype=FP32)) - b.worth)
    if zeros == "whole":
        assert (error <= 1.02 * u * abs(b.worth) + least).all()
    else:
        offsets = abs(repeated(wide(zero) * wide(scale), (32, 1), q.shape))
        assert (error <= 2.04 * u * abs(b.worth) + 4 * u * u * offsets + least).all()


def test_fp4_and_16_bit_sparsity_add_no_error():
    codes = RANDOM.integers(0, 16, (K, N)).astype(UINT8)
    a = normal((M, K))
    for pair in (
        (a, scaled(fp4(codes, RANDOM.uniform(1, 400, (K // 16, N)).astype(E4M3)), 0.0123)),
        (a, fp4(codes, RANDOM.integers(120, 130, (K // 32, N)).astype(UINT8))),
        (sparse(a), normal((K, N))),
    ):
        worst, typical = errors(*pair)
        assert worst <= SUMMING
        assert typical <= 1e-5
