"""The simulator gives the bits that an H100 gave, in every case that calibration/ defines."""

import pytest

from calibration.case import DIGESTS
from calibration.record import CASES

RECORDED = {name: digest for digest, name in map(str.split, DIGESTS.read_text().splitlines())}


def test_every_case_is_recorded():
    assert [case.name for case in CASES] == list(RECORDED)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_matches_the_hardware(case):
    assert case.digest(case.simulate()) == RECORDED[case.name]
