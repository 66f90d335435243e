"""The profiler's convolutions."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from program import columns, planned, refusal, rows, run, saved

CONV2D, CONV3D = "--operation=Conv2d", "--operation=Conv3d"
SMALL = ("--n=2", "--h=7", "--w=9", "--c=64", "--k=72")
PASSES = "--conv_kind=fprop,dgrad,wgrad"


def test_each_pass_is_verified():
    table = rows(CONV2D, *SMALL, PASSES, "--stride_h=2", "--dilation_w=2")
    assert columns(table, "conv_kind", "p", "q", "Disposition") == [
        f"{name} 4 7 passed" for name in ("fprop", "dgrad", "wgrad")
    ]


@pytest.mark.full
@pytest.mark.parametrize(
    "flags",
    [
        f"{CONV3D} --d=3 --h=4 --w=5 --t=2 --pad_d=0 --stride_w=2 --Activation=f16:ndhwc {PASSES}",
        f"{CONV2D} --h=9 --w=8 --c=24 --k=48 --g=24 --conv_mode=conv --r=2 {PASSES}",
        f"{CONV2D} --c=3 --k=16 --Activation=f32:nchw --dist=gaussian,scale:-1 {PASSES}",
        f"{CONV2D} --h=6 --w=5 --alpha=2 --beta=-1 --epilogue=bias_gelu {PASSES}",
        f"{CONV2D} --h=6 --w=5 --Activation=s8,fe4m3",
        f"{CONV2D} --h=6 --w=5 --Activation=s8 --Output=f32 --alpha=0.5 --epilogue=bias_relu",
        f"{CONV2D} --h=6 --w=5 --c=16 --k=16 --g=2 --kernels=conv {PASSES}",
    ],
)
def test_other_forms_are_verified(flags):
    assert set(columns(rows(*flags.split()), "Disposition")) == {"passed"}


def test_saved_operands_give_pytorchs_result():
    run(CONV2D, *SMALL, "--save-workspace=always", "--json=a.json", "--html=a.html")
    x, w, y = (
        torch.tensor(saved(name)).reshape(count, *sides, -1).movedim(-1, 1)
        for name, count, sides in (
            ("Activation", 2, (7, 9)),
            ("Filter", 72, (3, 3)),
            ("Output", 2, (7, 9)),
        )
    )
    np.testing.assert_array_equal(y, torch.conv2d(x, w, padding=1).bfloat16().double())
    report = json.loads(Path("a.json").read_text())
    assert report["operation_kind"] == "conv2d"
    assert "9072 of 9072 elements" in report["results"][0]["remark"]
    assert "fprop 2x7x9x64 by 72x3x3 pad=1x1 bf16:nhwc" in Path("a.html").read_text()


def test_a_wrong_result_fails_the_run():
    done = run(CONV2D, *SMALL, "--dist=gaussian,scale:-1", "--Output=f32", "--epsilon=0", status=1)
    assert "it should be" in done.stderr


def test_the_columns_and_the_defaults_are_cutlass_profilers():
    [row] = planned(CONV2D)
    names = "conv_kind n h w c k r s p q g pad_h pad_w stride_h stride_w dilation_h dilation_w"
    names += " Activation Filter Output conv_mode iterator_algorithm alpha beta"
    assert " ".join(row).count(names) == 1
    assert columns([row], *names.split()) == [
        "fprop 1 16 16 64 64 3 3 16 16 1 1 1 1 1 1 1 bf16:nhwc bf16:nhwc bf16:nhwc cross  1 0"
    ]
    assert columns(planned(CONV3D), *"dhwcktz", "Filter") == ["8 14 14 32 32 3 8 bf16:ndhwc"]


def test_work_is_counted_once_for_each_pass():
    table = planned(CONV2D, *SMALL, "--g=4", "--stride_h=2", PASSES)
    x, w, y = 2 * 7 * 9 * 64, 72 * 9 * 16, 2 * 4 * 9 * 72
    assert [(int(row["Bytes"]), int(row["Flops"])) for row in table] == [
        (2 * (x + w + y), 2 * (y * 9 * 16 + result)) for result in (y, x, w)
    ]


@pytest.mark.parametrize(
    ("flags", "formats"),
    [
        ("--Filter=f16", ["f16:nhwc f16:nhwc f16:nhwc"]),
        ("--Activation=f16:nchw --conv_kind=dgrad", ["f16:nchw f16:nhwc f16:nhwc"]),
        ("--Output=f16 --Filter=f32 --conv_kind=wgrad", ["f16:nhwc f32:nhwc f16:nhwc"]),
        ("--Activation=s8", ["s8:nhwc s8:nhwc s32:nhwc"]),
        ("--Output=bf16:*", ["bf16:nhwc bf16:nhwc bf16:nchw", "bf16:nhwc bf16:nhwc bf16:nhwc"]),
        (
            "--Output=* --conv_kind=dgrad",
            [" ".join([f"{name}:nhwc"] * 3) for name in ("f16", "bf16", "f32")],
        ),
    ],
)
def test_a_format_that_is_left_out_follows_the_others(flags, formats):
    assert columns(planned(CONV2D, *flags.split()), "Activation", "Filter", "Output") == formats


def test_kernels_are_filtered_as_a_gemms_are():
    table = rows(CONV2D, "--mode=dry_run", "--n=32", "--cta_m=128", "--accumulator-type=f32")
    assert set(columns(table, "cta_m")) == {"128"}
    assert len(set(columns(table, "Operation"))) == len(table) > 1


def test_every_kernel_has_a_class():
    table = rows(CONV2D, "--mode=dry_run", "--g=64")
    assert "conv_banded tensorop" in columns(table, "Operation", "op_class")
    assert set(columns(table, "op_class")) == {"simt", "tensorop"}


def test_a_report_is_a_problem_file():
    first = planned(CONV2D, *SMALL, PASSES, "--Activation=f16:nchw", "--pad_w=0")
    Path("rows.conv2d.csv").rename("problems.csv")
    assert planned(CONV2D, "--problems=problems.csv") == first


def test_precompiled_kernels_go_to_a_folder():
    run(CONV2D, "--c=1", "--k=1", "--Filter=f32", "--precompile", "--precompile-folder=kernels")
    assert any(Path("kernels").iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--h=2 --r=7", "conv: "),
        ("--g=5", "groups"),
        ("--p=3", "--p is 3; the other flags give 16"),
        ("--stride_h=0", "--stride_h is '0'"),
        ("--n=9000000000000000000", "--n is '9000000000000000000'"),
        ("--n=2000000000 --h=2000000000 --mode=dry_run", "the most is 1 TB"),
        ("--Activation=f16:row", "--Activation's layout is 'row'"),
        ("--Activation=cf32", "is complex64; it must be float16"),
        ("--Activation=s8 --conv_kind=wgrad", "int8"),
        ("--epilogue=swiglu", "--epilogue is 'swiglu'"),
        ("--d=4", "--operation="),
        ("--tune", "--tune is only for GEMMs"),
    ],
)
def test_refusals(flags, message):
    assert message in refusal(CONV2D, *flags.split())
