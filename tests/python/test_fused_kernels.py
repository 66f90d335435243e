"""Each kind of epilogue and of groups, through each kernel that can run it."""

from functools import partial

import pytest

import estoc
from fused import Case, whole
from fused_calls import CASES, every_input
from operands import FP32, KINDS, NUMPY, Storage

FASTEST = KINDS[-1]


@pytest.mark.parametrize("name", CASES)
def test_the_planner_s_choice(name, kind):
    CASES[name].check(kind)


@pytest.mark.parametrize(
    ("name", "candidate"),
    [
        ("inputs", "gemm_128x256x64_2x1_cooperative"),
        ("inputs", "gemm_64x32x64_1x1_single_light_splitcluster swapped"),
        ("results", "gemm_64x64x128_1x1_single_splitworkspace"),
        ("unaligned", "gemm_128x128x64_2x1_pingpong in place"),
        ("folds", "gemm_128x128x64_1x1_pingpong"),
        pytest.param("folds", "gemm_64x64x64_mma_2x2warps_2persm swapped", marks=pytest.mark.full),
        ("only folds", "gemm_128x256x64_2x1_cooperative_stream"),
        ("pair", "gemm_128x256x64_2x1_cooperative"),
        ("pair", "gemm_64x64x64_1x1_single_light_splitcluster"),
        pytest.param("pair by rows", "gemm_64x128x64_mma_2x2warps_2persm", marks=pytest.mark.full),
        ("rows", "gemm_128x256x64_2x1_cooperative"),
        ("rows with folds", "gemm_128x64x64_2x2_cooperative"),
        ("gathered pair", "gemm_128x256x64_1x1_cooperative"),
        ("inputs", "gemm_128x128x64_2x1_pingpong"),
        ("results", "gemm_64x256x64_1x1_pingpong"),
        ("results", "gemm_128x224x64_1x1_cooperative"),
        ("pair", "gemm_64x256x64_2x1_pingpong"),
        ("rows", "gemm_128x128x64_1x1_pingpong"),
        ("routed", "gemm_128x256x64_1x1_cooperative"),
        ("routed", "gemm_128x128x64_1x1_pingpong"),
        ("routed", "gemm_128x16x64_1x1_cooperative_light swapped"),
        ("routed", "gemm_64x64x64_mma_2x2warps_2persm"),
        ("depth", "gemm_128x256x64_2x1_cooperative"),
        pytest.param("depth", "gemm_64x64x64_mma_2x2warps_2persm", marks=pytest.mark.full),
    ],
)
def test_a_kernel_of_each_family(name, candidate):
    case = CASES[name]
    case.check(FASTEST, case.candidates(FASTEST)[candidate])


@pytest.mark.parametrize("k", [256, 261])
def test_an_epilogue_follows_the_sum_of_the_classes_of_k(k):
    case = Case(
        whole(3, k),
        whole(k, 301),
        lambda e, y, bias: (e.relu(y + bias), e.cast(y, FP32)),
        (whole(301),),
        c=whole(3, 301),
        alpha=2,
        beta=-1,
    )
    overrides = {"swap": True, "in_place": True}
    call, _ = case.arrays(FASTEST)
    assert estoc.explain(**call, **overrides).copies == ["a padded", "b read in place"]
    name = estoc.explain(**call, **overrides).chosen.operation
    case.check(FASTEST, partial(estoc.manifest.find(name).run, **overrides))


@pytest.mark.parametrize("n", [200, 202, 75])
@pytest.mark.parametrize("by_columns", [False, True])
def test_every_input_and_two_results_with_a_short_k(n, by_columns):
    case = Case(
        whole(150, 11),
        whole(11, n),
        lambda e, y, *args: (every_input(e, y, *args), y + 1),
        (whole(n), whole(150, 1, dtype=FP32), whole(150, n), whole(1, 1), 2),
        c=whole(150, n, dtype=FP32),
        alpha=2,
        beta=-1,
        storages={"out": Storage(by_columns=by_columns)},
    )
    case.check(FASTEST, estoc.manifest.find("gemm_thin").run)


def test_few_rows_do_not_copy_a_matrix_of_odd_width():
    found = estoc.explain(m=4, n=8191, k=4096, layouts="rrr", gpu="90")
    assert found.copies == ["a padded", "b read in place"]
    assert found.workspace_bytes < 8191 * 4096 * 2 // 32
    assert "b=bfloat16:row:0:dense " in found.problem
    split = estoc.explain(4, 8191, 4096, layouts="rrr", gpu="90", in_place=True, split_k=2)
    assert (split.copies, split.chosen.split_k) == (found.copies, 2)


def test_gathering_on_a_gpu_with_room_for_only_two_stages(monkeypatch):
    monkeypatch.setenv("ESTOC_ARCHITECTURE", "86")
    operation = estoc.manifest.find("gemm_16x64x128_mma_1x4warps_2persm")
    assert operation.describe(86).stages == 2
    CASES["routed"].check(NUMPY, operation.run)


@pytest.mark.full
@pytest.mark.parametrize("name", CASES)
def test_every_kernel(name, subtests):
    case = CASES[name]
    candidates = case.candidates(FASTEST)
    assert len(candidates) >= 10
    for label, run in candidates.items():
        with subtests.test(label):
            case.check(FASTEST, run)
