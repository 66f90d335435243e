"""Each narrow format, with epilogues, batches and groups, through each kernel that can run it."""

import pytest

from narrow import CASES
from operands import KINDS

FASTEST = KINDS[-1]


@pytest.mark.parametrize("name", CASES)
def test_the_planner_s_choice(name):
    CASES[name].check(FASTEST)


@pytest.mark.full
@pytest.mark.parametrize("name", CASES)
def test_every_kernel(name, subtests):
    case = CASES[name]
    candidates = case.candidates(FASTEST)
    assert len(candidates) >= 5
    for label, run in candidates.items():
        with subtests.test(label):
            case.check(FASTEST, run)
