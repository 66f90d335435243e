"""Each narrow format, with epilogues, batches and groups, through each kernel that can run it."""

from functools import partial

import pytest

import estoc
from fused import whole
from narrow import CASES, by_blocks, bytes_, narrow_case, weights
from operands import KINDS, NUMPY

FASTEST = KINDS[-1]


@pytest.mark.parametrize("name", CASES)
def test_the_planner_s_choice(name):
    CASES[name].check(FASTEST)


@pytest.mark.parametrize(
    ("name", "candidate"),
    [
        ("fp8 blocks", "gemm_128x256x64_2x1_cooperative"),
        # One block of a cluster lies outside both operands, and loads no bytes.
        ("fp8 blocks", "gemm_128x64x64_2x2_cooperative swapped"),
        ("fp8 short blocks", "gemm_128x192x64_1x1_cooperative swapped"),
        ("int8", "gemm_128x256x64_2x1_cooperative_stream"),
        ("int8", "gemm_128x64x64_1x1_cooperative_splitcluster"),
        ("int4", "gemm_128x256x64_2x1_cooperative swapped"),
        ("int4", "gemm_128x144x64_1x1_cooperative_stream swapped"),
        ("int4 with wide scales", "gemm_192x176x64_1x1_cooperative swapped"),
        ("int4 pair", "gemm_256x64x64_1x1_cooperative_splitcluster swapped"),
        ("int4", "gemm_64x8x64_1x1_2teams_light_splitcluster swapped"),
        # Some teams have no step.
        ("int4 with zeros", "gemm_64x64x64_1x1_4teams_splitcluster swapped"),
        ("fp8 pair", "gemm_128x64x64_1x1_2teams_splitcluster"),
        ("fp8 by rows and columns", "gemm_64x64x64_1x1_2teams_light_splitcluster"),
        ("fp8 blocks", "gemm_128x112x64_1x1_cooperative_splitcluster"),
        ("sparse", "gemm_128x256x64_2x1_cooperative"),
    ],
)
def test_a_kernel_of_each_family(name, candidate):
    case = CASES[name]
    case.check(FASTEST, case.candidates(FASTEST)[candidate])


@pytest.mark.parametrize(
    "operation", estoc.manifest.operations("*teams*"), ids=lambda one: one.name
)
def test_teams_go_round_the_ring(operation):
    case = narrow_case(whole(5, 10500), weights(10500, 64))
    case.check(FASTEST, partial(operation.run, split_k=2))


@pytest.mark.parametrize(
    "name",
    ["128x256x64_2x1_cooperative", "128x96x64_1x1_cooperative", "192x128x64_1x2_cooperative"],
)
def test_block_scales_go_round_the_ring_from_tile_to_tile(name):
    a, b = by_blocks(bytes_(300, 1100), (1, 128)), by_blocks(bytes_(1100, 264), (128, 128))
    run = partial(estoc.manifest.find(f"gemm_{name}").run, swap=False, max_sms=2)
    narrow_case(a, b).check(FASTEST, run)


OTHER_GPUS = ["80", "86", "89", "100", "120"]
QUICK = {("80", "sparse fp8"), ("86", "int4 experts"), ("89", "fp8 experts"), ("120", "int8 depth")}


@pytest.mark.parametrize("name", CASES)
def test_every_gpu_has_a_kernel(name):
    call, _ = CASES[name].arrays(NUMPY)
    for gpu in OTHER_GPUS:
        assert "_mma_" in estoc.explain(**call, gpu=int(gpu)).chosen.operation


@pytest.mark.parametrize(
    ("gpu", "name"),
    [
        pytest.param(gpu, name, marks=() if (gpu, name) in QUICK else pytest.mark.full)
        for gpu in OTHER_GPUS
        for name in CASES
        if (gpu, name) in QUICK or gpu in ("80", "120")
    ],
)
def test_other_gpus_convert_in_registers(gpu, name, monkeypatch):
    monkeypatch.setenv("ESTOC_ARCHITECTURE", gpu)
    CASES[name].check(NUMPY)


@pytest.mark.full
@pytest.mark.parametrize("name", CASES)
def test_every_kernel(name, subtests):
    case = CASES[name]
    candidates = case.candidates(FASTEST)
    assert len(candidates) >= 5
    for label, run in candidates.items():
        with subtests.test(label):
            case.check(FASTEST, run)
