"""The profiler's factorisations and solves."""

import json
from pathlib import Path

import numpy as np
import pytest

from program import SOLVERS, columns, planned, refusal, rows, run, saved


@pytest.mark.parametrize(
    "flags",
    [
        "--operation=cholesky --n=6 --A=cf32:row --fill_mode=upper",
        "--operation=geqrf --m=7 --n=3 --A=cf64",
        "--operation=trsm --m=3 --n=5 --A=f64 --side_mode=right --diag_type=unit",
        "--operation=solve --n=4 --nrhs=2",
    ],
)
def test_a_batch_is_verified(flags):
    table = rows(*flags.split(), "--batch_count=3")
    assert columns(table, "Disposition", "Runtime") == ["passed 0"]


def test_saved_factors_give_back_a_matrix_that_needed_pivots():
    run("--operation=lu", "--n=4", "--save-workspace=always", "--json=a.json", "--html=a.html")
    a, lu, pivots = saved("A"), saved("out"), saved("pivots")[0].astype(int) - 1
    assert list(pivots) != [0, 1, 2, 3]
    for row, pivot in enumerate(pivots):
        a[[row, pivot]] = a[[pivot, row]]
    np.testing.assert_allclose((np.tril(lu, -1) + np.eye(4)) @ np.triu(lu), a, atol=1e-5)
    report = json.loads(Path("a.json").read_text())
    assert (report["operation_kind"], report["peer"]) == ("lu", "cuSOLVER")
    assert "residual ratio" in report["results"][0]["remark"]
    assert "4x4 f32:column" in Path("a.html").read_text()


def test_a_wrong_result_fails_the_run():
    done = run("--operation=lu", "--n=4", "--dist=uniform,min:1e38,max:3e38", status=1)
    assert "in matrix 0, the residual ratio is nan" in done.stderr


@pytest.mark.parametrize(
    ("flags", "elements", "others", "flops"),
    [
        ("--operation=cholesky --n=6", 21 + 36, 1, 72),
        ("--operation=lu --m=9 --n=6", 2 * 54, 7, 252),
        ("--operation=geqrf --m=6 --n=9 --batch_count=2", 2 * (2 * 54 + 6), 0, 2 * 504),
        ("--operation=trsm --m=2 --n=6 --side_mode=right", 21 + 2 * 12, 0, 72),
        ("--operation=solve --n=6 --nrhs=2", 36 + 2 * 12, 1, 144 + 144),
    ],
)
def test_work_is_counted_as_lapack_does(flags, elements, others, flops):
    assert columns(planned(*flags.split(), "--A=f32,cf64"), "Bytes", "Flops") == [
        f"{4 * elements + 4 * others} {flops}",
        f"{16 * elements + 4 * others} {4 * flops}",
    ]


def test_sweeps_and_problem_files():
    table = planned("--operation=lu", "--n=8:16:8", "--A=*")
    types = ["f32", "f64", "cf32", "cf64"]
    assert columns(table, "m", "n", "A") == [f"{n} {n} {t}:column" for n in (8, 16) for t in types]
    Path("shapes.csv").write_text("m,n,side_mode\n8,3,right\n,2000,\n")
    table = planned("--operation=trsm", "--problems=shapes.csv", "--providers=estoc,cusolver")
    assert columns(table, "m", "n", "side_mode") == ["8 3 right", "2000 2000 left"]
    assert table[1]["Operation"] == "blocks"


def test_filters_pick_among_the_candidates():
    listed = ["--operation=cholesky", "--n=16", "--mode=dry_run"]
    names = columns(rows(*listed), "Operation")
    assert len(set(names)) == len(names) > 10
    narrow = [name for name in names if name.endswith("_p4")]
    assert columns(rows(*listed, "--cta_n=4"), "Operation") == narrow
    assert columns(planned("--operation=lu", "--n=64", "--max_shared_bytes=8192"), "Operation") == [
        "blocks"
    ]


def test_a_named_kernel_is_the_one_that_is_precompiled_and_run(tmp_path):
    flags = ["--operation=cholesky", "--n=3", "--kernels=auto,linalg_t16_r1_p4"]
    cache = {"ESTOC_CACHE_DIR": tmp_path / "cache"}
    assert "the 2 kernels that are needed" in run(*flags, "--precompile", **cache).stdout
    files = set(tmp_path.glob("cache/**/*"))
    assert columns(rows(*flags, **cache), "Disposition") == ["passed"] * 2
    assert set(tmp_path.glob("cache/**/*")) == files


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--A=f16", "a is float16; it must be float32, float64, complex64 or complex128"),
        ("--A=b1", "Estoc has no type b1"),
        ("--n=0", "--n is '0'"),
        ("--n=1000000", "a quarter of the host's memory"),
        ("--n=9000000000000000000 --mode=dry_run", "the most is 1 TB"),
        ("--nrhs=2", "--nrhs is a flag of --operation=solve, and not of cholesky"),
        ("--fill_mode=both", "--fill_mode is 'both'"),
        ("--n=8 --kernels=blocks", "no kernel passes the filters"),
        ("--tune", "--tune is only for GEMMs"),
        ("--config=tile=64x64x64", "--config is only for GEMMs"),
        ("--config-output=a.cu", "--config-output is only for GEMMs"),
        ("--epsilon=0.1", "--epsilon is only for GEMMs"),
    ],
)
def test_refusals_name_their_cause(flags, message):
    assert message in refusal("--operation=cholesky", *flags.split())


@pytest.mark.full
@pytest.mark.parametrize("operation", SOLVERS)
def test_each_type_in_one_launch_and_in_blocks(operation):
    flags = {
        "cholesky": "--fill_mode=lower,upper",
        "trsm": "--m=50 --side_mode=left,right --fill_mode=upper",
        "solve": "--nrhs=3",
    }.get(operation, "--m=33,60")
    table = rows(
        f"--operation={operation}",
        *flags.split(),
        "--n=5,48",
        "--A=*",
        "--batch_count=2",
        "--max_shared_bytes=8192",
    )
    assert set(columns(table, "Disposition")) == {"passed"}
    assert {name == "blocks" for name in columns(table, "Operation")} == {False, True}
