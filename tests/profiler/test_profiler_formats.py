"""Operands of 8 bits, scales, packed weights and 2:4 sparsity."""

import numpy as np
import pytest

from program import GROUPED, SPARSE, columns, planned, refusal, rows, run, saved

SIZES = ("--m=24", "--n=136", "--k=160")
NORMAL = "--dist=gaussian,mean:0,stddev:2,scale:-1"


def scaled(operand, block):
    """What an operand is worth, from the saved values and a scale for each block."""
    values, scales = saved(operand), saved(f"{operand}_scale")
    assert len(np.unique(scales)) > 1
    return values * np.kron(scales, np.ones(block))[: len(values), : values.shape[1]]


def outcomes(*words):
    return set(columns(rows(*words), "Disposition"))


def test_fp8_by_blocks():
    run(*SIZES, "--A=fe4m3", "--B=fe5m2", "--D=f32", "--scales=block", "--save-workspace=always")
    assert (saved("D") == scaled("A", (1, 128)) @ scaled("B", (128, 128))).all()


def test_int8_is_exact_and_wraps_as_int32_does():
    wide = ("--dist=uniform,min:-128,max:255", "--alpha=30001", "--beta=-1")
    [row] = rows(*SIZES, *wide, "--A=s8", "--B=u8", "--save-workspace=always")
    assert columns([row], "D", "accum", "inst_k") == ["s32:row s32 32"]
    exact = (30001 * saved("A") @ saved("B") - saved("C")).astype(np.int64)
    assert exact.max() > 2**31
    assert (saved("D") == exact.astype(np.int32)).all()


def test_packed_weights():
    flags = (*SIZES, "--B=s4", "--block_k=64", "--D=f32")
    run(*flags, "--dist=uniform,min:-8,max:7", "--save-workspace=always")
    assert (saved("D") == saved("A") @ scaled("B", (64, 1))).all()
    assert outcomes(*flags, NORMAL) == {"passed"}


def test_a_sparse_gemm():
    [row] = rows(SPARSE, *SIZES, "--D=f32", "--E=u16", "--save-workspace=always")
    assert columns([row], "OperationKind", "gemm_kind") == ["spgemm spgemm"]
    assert np.count_nonzero(saved("A").reshape(-1, 4), axis=1).max() == 2
    assert (saved("D") == saved("A") @ saved("B")).all()


def test_groups_take_formats_and_epilogues():
    groups = (GROUPED, "--problem-sizes=[9x16x160][0x16x160][7x16x160]", "--epilogue=swiglu")
    assert outcomes(*groups, NORMAL, "--A=fe4m3", "--D=fe4m3", "--scales=row") == {"passed"}


@pytest.mark.parametrize(
    ("flags", "a", "b"),
    [
        ("--A=s8 --D=bf16", 24 * 160, 160 * 136),
        ("--A=fe4m3 --scales=block", 24 * 160 + 4 * 24 * 2, 160 * 136 + 4 * 2 * 2),
        ("--B=s4", 2 * 24 * 160, 160 * 136 / 2 + 2 * 2 * 136),
        ("--B=fe2m1", 2 * 24 * 160, 160 * 136 / 2 + 5 * 136),
        ("--operation=gemm --sparse=a", 24 * 160 * 9 / 8, 2 * 160 * 136),
    ],
)
def test_the_bytes_count_scales_and_metadata(flags, a, b):
    [row] = planned(*SIZES, *flags.split())
    assert int(row["Bytes"]) == a + b + 2 * 24 * 136


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--A=s4 --B=s4", "packed weights must be s4, s8 or fe2m1, and the other operand f16"),
        ("--A=bf16 --B=fe4m3", "A is bf16 and B is fe4m3"),
        ("--A=s8 --B=fe4m3", "two of float8 or two 8-bit integers"),
        ("--A=fe4m3 --D=s32", "for int8 with no scale, int32"),
        ("--A=s8 --alpha=0.5", "alpha must be a whole number"),
        ("--scales=block", "needs operands of 8 bits"),
        ("--scales=column", "it must be none, tensor, row or block"),
        ("--B=s4 --block_k=48", "group is 48"),
        ("--B=fe2m1 --scales=row", "fe2m1 needs --scales=block"),
        ("--operation=spgemm --B=s4", "cannot also be sparse"),
        ("--operation=spgemm --sparse=none", "it must be a or b"),
        (f"{GROUPED} --problem-sizes=[8x8x8] --sparse=a", "the groups would cut it"),
        ("--tune --B=s4 --epilogue=swiglu", "it must be a GPU"),
    ],
)
def test_refusals_name_their_cause(flags, message):
    assert message in refusal(*flags.split())


@pytest.mark.full
@pytest.mark.parametrize(
    "flags",
    [
        "--A=fe4m3 --precision=full,fast --scales=none,tensor,row,block --batch_count=2",
        "--A=fe5m2:column --B=fe4m3:row --D=fe5m2,f16 --beta=2",
        "--A=u8 --B=s8 --scales=none,block --epilogue=none,bias_gelu",
        "--A=f16 --B=s4,s8 --scales=none,tensor,row,block",
        "--A=s4,s8,fe2m1 --B=bf16 --batch_count=2",
        "--B=fe2m1 --block_k=16,32 --epilogue=swiglu",
        "--sparse=a,b --A=f16,fe4m3,s8",
        "--sparse=a --A=fe4m3 --scales=tensor,block --k=0,130",
        "--B=s4 --scales=row,block --k=0,1",
    ],
)
@pytest.mark.parametrize("distribution", ["--dist=uniform", NORMAL])
def test_every_format_passes(flags, distribution):
    sizes = [size for size in SIZES if size[:4] not in flags]
    assert outcomes(*sizes, *flags.split(), distribution, "--error-on-no-match") == {"passed"}


@pytest.mark.full
@pytest.mark.parametrize(
    "flags",
    [
        "--problem-sizes=[9x16x160][7x16x160],[8x8x99][8x8x0][8x8x70] --A=fe4m3 --scales=block",
        "--problem-sizes=[8x8x99][8x8x0][8x8x70],[8x8x16][16x24x8] --A=s8",
        "--problem-sizes=[9x16x160][7x16x160],[8x8x16][0x8x8][16x24x8] --B=s4",
        "--problem-sizes=[9x16x160][7x16x160] --sparse=b",
    ],
)
def test_every_arrangement_of_groups_passes(flags):
    assert outcomes(GROUPED, *flags.split(), NORMAL, "--error-on-no-match") == {"passed"}
