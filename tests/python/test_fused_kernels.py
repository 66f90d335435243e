"""Each kind of epilogue and of groups, through each kernel that can run it."""

import pytest

import estoc
from fused_calls import CASES
from operands import KINDS, NUMPY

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
        ("folds", "gemm_64x64x64_mma_2x2warps_2persm swapped"),
        ("only folds", "gemm_128x256x64_2x1_cooperative_stream"),
        ("pair", "gemm_128x256x64_2x1_cooperative"),
        ("pair", "gemm_64x64x64_1x1_single_light_splitcluster"),
        ("pair by rows", "gemm_64x128x64_mma_2x2warps_2persm"),
        ("rows", "gemm_128x256x64_2x1_cooperative"),
        ("rows with folds", "gemm_128x64x64_2x2_cooperative"),
        ("gathered pair", "gemm_128x256x64_1x1_cooperative"),
        ("routed", "gemm_128x16x64_1x1_cooperative_light swapped"),
        ("routed", "gemm_64x64x64_mma_2x2warps_2persm"),
        ("depth", "gemm_128x256x64_2x1_cooperative"),
        ("depth", "gemm_64x64x64_mma_2x2warps_2persm"),
    ],
)
def test_a_kernel_of_each_family(name, candidate):
    case = CASES[name]
    case.check(FASTEST, case.candidates(FASTEST)[candidate])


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
