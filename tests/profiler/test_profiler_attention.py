"""The profiler's attention."""

import numpy as np
import pytest

from program import ATTENTION, columns, planned, refusal, rows, saved

SMALL = ("--batch=2", "--heads=4", "--kv_heads=2", "--queries=9", "--keys=7", "--head_size=64")
ONE_KERNEL = ("--kernels=128x128_wgmma", "--splits=1", "--mask=causal")


def test_a_result_is_verified_and_saved():
    table = rows(ATTENTION, *SMALL, *ONE_KERNEL, "--save-workspace=always")
    assert columns(table, "Operation", "Disposition") == ["attention_128x128_wgmma passed"]
    out, values = saved("D").reshape(2, 4, 9, 64), saved("V").reshape(2, 2, 7, 64)
    assert not out[:, :, :2].any()
    np.testing.assert_array_equal(out[:, :, 2], values[:, :, 0].repeat(2, axis=1))


def test_a_wrong_result_fails_the_run():
    overflowing = "--dist=uniform,min:1e30,max:2e30"
    table = rows(ATTENTION, *SMALL, *ONE_KERNEL, overflowing, status=1)
    assert columns(table, "Disposition") == ["incorrect"]


def test_it_counts_the_pairs_that_a_mask_leaves():
    table = planned(ATTENTION, *SMALL, "--value_size=32", "--mask=none,causal")
    assert [float(row["Flops"]) for row in table] == [2 * 8 * pairs * 96 for pairs in (63, 28)]
    assert {float(row["Bytes"]) for row in table} == {2 * 2 * 96 * (4 * 9 + 2 * 7)}


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ("--head_size=300", "its head size may be at most 256"),
        ("--heads=3 --kv_heads=2", "q's heads must be a multiple of k's"),
        ("--type=f32", "--type is 'f32'"),
        ("--cta_m=7", "no kernel passes the filters"),
        ("--tune", "only for GEMMs"),
    ],
)
def test_a_bad_problem_is_refused(flags, text):
    assert text in refusal(ATTENTION, *flags.split())


@pytest.mark.full
def test_every_kernel_is_verified():
    table = rows(
        ATTENTION,
        "--kernels=*",
        "--heads=2",
        "--queries=70",
        "--keys=300",
        "--head_size=40",
        "--type=f16",
    )
    assert len(table) > 4
    assert set(columns(table, "Disposition")) == {"passed"}
