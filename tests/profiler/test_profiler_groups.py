"""The grouped GEMM: its flags, the three ways in which it runs, and its check."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from program import (
    GROUPED,
    PROGRAM,
    columns,
    environment,
    planned,
    read_csv,
    refusal,
    rows,
    run,
    saved,
)

ROWS = "[9x24x72][0x24x72][70x24x72]"
OF_K = "[40x24x9][40x24x0][40x24x70]"
LIST = "[8x16x24][0x8x8][5x10x5][24x8x40]"

CUTLASS_COLUMNS = """
    Problem Provider OperationKind Operation Disposition Status gemm_kind m n k num_groups A B C D
    alpha beta runtime_input_datatype_a runtime_input_datatype_b raster_order swizzle_size use_pdl
    problem-sizes problem-sizes-file op_class accum
"""


def sizes(*words):
    return columns(planned(GROUPED, *words), "problem-sizes")


def test_a_script_for_cutlass_profiler():
    flags = f"""--operation=grouped_gemm --problem-sizes={ROWS},{OF_K},{LIST} --A=f16:column
        --B=f16:row --C=f32:column --beta=0,2.5 --accumulator-type=f32 --profiling-iterations=1
        --providers=cutlass --output=out.csv"""
    output = run(*flags.split()).stdout
    table = read_csv("out.grouped_gemm.csv")
    assert list(table[0])[:26] == CUTLASS_COLUMNS.split()
    assert list(table[0])[-7:-5] == ["max_cc", "Bytes"]
    assert columns(table, "OperationKind", "Disposition", "problem-sizes", "beta") == [
        f"grouped_gemm passed '{each}' {beta}" for each in (ROWS, OF_K, LIST) for beta in (0, 2.5)
    ]
    assert int(table[0]["Flops"]) == 2 * 79 * 24 * (72 + 1)
    assert int(table[0]["Bytes"]) == 2 * (79 + 2 * 24) * 72 + 4 * 79 * 24
    for label in ("3 groups of rows in 79x24x72", "3 groups of K in 40x24x79", "a list of 4"):
        assert label in output
    assert f"verified: {8 * 16 + 5 * 10 + 24 * 8} of 370 elements" in output


def test_each_group_of_rows_meets_its_own_matrix_and_bias():
    run(GROUPED, f"--problem-sizes={ROWS}", "--D=f32", "--epilogue=bias", "--save-workspace=always")
    group = np.repeat([0, 2], [9, 70])
    products = np.einsum("tk,tkn->tn", saved("A"), saved("B").reshape(3, 72, 24)[group])
    np.testing.assert_array_equal(saved("D"), products + saved("bias")[group])


def test_each_group_of_k_has_its_own_result():
    run(GROUPED, f"--problem-sizes={OF_K}", "--D=f32", "--save-workspace=always")
    parts = zip(np.hsplit(saved("A"), [9, 9]), np.vsplit(saved("B"), [9, 9]), strict=True)
    np.testing.assert_array_equal(saved("D"), np.vstack([a @ b for a, b in parts]))


def test_a_list_saves_each_product():
    run(GROUPED, f"--problem-sizes={LIST}", "--D=f32", "--save-workspace=always")
    for group in (0, 2, 3):
        np.testing.assert_array_equal(
            saved(f"D_{group}"), saved(f"A_{group}") @ saved(f"B_{group}")
        )


@pytest.mark.parametrize(
    ("groups", "place"),
    [
        ("[0x24x72][9x24x72]", "D[0, 0, 0]"),
        ("[40x24x0][40x24x70]", "D[1, 0, 0]"),
        ("[8x8x0][24x8x40]", "in group 1, D[0, 0, 0]"),
    ],
)
def test_a_sum_that_overflows_in_one_group_is_caught(groups, place):
    huge = ("--dist=uniform,min:1e19,max:2e19", "--alpha=1e-30")
    assert f"{place} is inf" in run(GROUPED, f"--problem-sizes={groups}", *huge, status=1).stderr


def test_the_ways_to_give_sizes():
    Path("sizes.txt").write_text("8x16x24\r\n\n 5 x 10 x 5\n")
    assert sizes("--problem-sizes-file=sizes.txt") == ["'[8x16x24][5x10x5]'"]
    assert sizes("--m=8", "--n=16", "--k=24", "--num_groups=1,3") == [
        "'[8x16x24]'",
        "'[8x16x24][8x16x24][8x16x24]'",
    ]
    assert sizes() == ["'" + "".join(f"[{16 * i}x{32 * i}x{64 * i}]" for i in range(1, 9)) + "'"]
    assert "--m has no effect" in run(GROUPED, "--mode=dry_run", "--m=8").stderr


def test_sizes_may_come_from_a_pipe():
    command = [PROGRAM, GROUPED, "--mode=dry_run", "--problem-sizes-file=/dev/stdin"]
    assert "'[8x8x8]'" in subprocess.check_output(
        command, input="8x8x8", env=environment(), text=True
    )


def test_a_report_is_a_problem_file():
    first = planned(GROUPED, f"--problem-sizes={ROWS},{LIST}", "--epilogue=swiglu", "--A=f16")
    assert planned(GROUPED, "--problems=rows.grouped_gemm.csv") == first


@pytest.mark.full
def test_filters_choose_among_the_kernels_for_groups():
    given = (GROUPED, f"--problem-sizes={ROWS}")
    table = rows(*given, "--mode=dry_run", "--cta_m=128")
    assert len(table) > 1
    assert set(columns(table, "cta_m")) == {"128"}
    name = table[-1]["Operation"]
    assert f"Plan: {name}" in run(*given, f"--kernels={name}").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--problem-sizes=8x8x8", "group 0 is '8x8x8'; each must be in brackets"),
        ("--problem-sizes=[8x8x8][8x8]", "group 1 is '8x8'; it must be MxNxK"),
        ("--problem-sizes=[8x-8x8]", "group 0: n is '-8'"),
        ("--problem-sizes=[8x8x8],", "has 0 groups"),
        ("--problem-sizes=[0x8x8][8x0x8]", "nothing to compute"),
        ("--problem-sizes=[0x2000000000x2000000000][8x8x8]", "the operands take"),
        ("--problem-sizes-file=bad.txt", "'bad.txt', line 2 is '8,8,8'"),
        ("--problem-sizes-file=missing.txt", "cannot read 'missing.txt'"),
        ("--problem-sizes=[8x8x8] --m=8 --n=8 --k=8", "given twice"),
        ("--m=8 --n=8 --k=8", "--num_groups must be given"),
        ("--m=8 --n=8 --k=8 --num_groups=70000", "1 to 65536"),
        ("--batch_count=2", "a flag of --operation=gemm"),
        ("--A=s32", "it must be a float of 8 to 64 bits"),
        ("--cta_m=128", "one kernel named 'list'"),
        ("--precompile", "cannot be precompiled"),
        ("--tune --problem-sizes=[8x8x8][16x16x16]", "cannot be precompiled or tuned"),
    ],
)
def test_bad_input_is_refused_with_its_cause(flags, message):
    Path("bad.txt").write_text("8x8x8\n8,8,8\n")
    assert message in refusal(GROUPED, *flags.split())
