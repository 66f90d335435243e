"""The named epilogues: what they compute, how they are checked, and their column."""

import math
from pathlib import Path

import numpy as np
import pytest

from program import GROUPED, PLUGIN, SMALL, columns, planned, refusal, rows, run, saved

NORMAL = "--dist=gaussian,mean:0,stddev:0.5,scale:-1"


def gelu(x):
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("bias", lambda y: y + saved("bias")),
        ("bias_relu", lambda y: np.maximum(y + saved("bias"), 0)),
        ("bias_gelu", lambda y: gelu(y + saved("bias"))),
        ("swiglu", lambda y: y / (1 + np.exp(-y)) * (saved("A") @ saved("B2"))),
    ],
)
def test_a_name_gives_its_formula(name, formula):
    table = rows(*SMALL, NORMAL, "--D=f32", f"--epilogue={name}", "--save-workspace=always")
    assert columns(table, "epilogue", "Disposition") == [f"{name} passed"]
    np.testing.assert_allclose(saved("D"), formula(saved("A") @ saved("B")), atol=1e-4)


@pytest.mark.parametrize(
    "problems",
    [
        (*SMALL, "--batch_count=2"),
        (GROUPED, "--problem-sizes=[9x8x16][7x8x16],[8x8x9][8x8x0][8x8x7],[8x8x16][16x24x8]"),
    ],
)
def test_epilogues_go_with_c_batches_and_groups(problems):
    table = rows(*problems, NORMAL, "--alpha=0.5", "--beta=-2", "--epilogue=bias_gelu,swiglu")
    assert set(columns(table, "Disposition")) == {"passed"}


def test_a_wrong_product_is_caught_through_an_epilogue():
    huge = ("--dist=uniform,min:1e19,max:2e19", "--alpha=1e-30")
    table = rows(*SMALL, *huge, "--D=f32", "--epilogue=bias_gelu,swiglu", status=1)
    assert columns(table, "Disposition") == ["incorrect"] * 2


def test_the_column_is_there_only_when_asked_for():
    assert "epilogue" not in planned(*SMALL)[0]
    Path("problems.csv").write_text("name,epilogue\nplain,\nfused,bias\n")
    assert columns(planned(*SMALL, "--problems=problems.csv"), "epilogue") == ["", "bias"]


def test_the_work_counts_the_bias_and_both_products():
    plain, bias, swiglu = planned(*SMALL, "--epilogue=none,bias,swiglu")
    assert int(bias["Bytes"]) - int(plain["Bytes"]) == 2 * 24
    assert int(swiglu["Bytes"]) - int(plain["Bytes"]) == 2 * 72 * 24
    assert int(swiglu["Flops"]) == 2 * int(plain["Flops"])


def test_what_an_epilogue_cannot_do_is_refused():
    assert "none, bias, bias_relu, bias_gelu or swiglu" in refusal("--epilogue=softmax")
    assert "epilogue" in refusal(*SMALL, PLUGIN, "--kernels=plugin_right", "--epilogue=bias")


def test_a_precompiled_folder_holds_an_epilogue_for_groups(tmp_path):
    problem = (GROUPED, "--problem-sizes=[9x8x16][7x8x16]", "--epilogue=bias")
    run(*problem, "--precompile", "--precompile-folder=shipped")
    run(*problem, ESTOC_CACHE_DIR=tmp_path / "own", ESTOC_CACHE_PATH=tmp_path / "shipped")
    assert not any(Path("own").glob("*"))
