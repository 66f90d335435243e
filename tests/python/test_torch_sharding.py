"""GEMM and the solvers on DTensors, with two ranks over gloo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.full
@pytest.mark.parametrize("cases", ["usual", "every_placement"])
def test_two_ranks(cases, tmp_path):
    program = [sys.executable, Path(__file__).with_name("two_ranks.py")]
    environment = os.environ | {"ESTOC_DEVICE": "sim", "GLOO_SOCKET_IFNAME": "lo"}
    logs = [tmp_path / f"{rank}.log" for rank in "01"]
    ranks = [
        subprocess.Popen(
            [*program, log.stem, tmp_path / "meeting", cases],
            env=environment,
            stderr=os.open(log, os.O_CREAT | os.O_WRONLY),
        )
        for log in logs
    ]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0], "".join(
            log.read_text() for log in logs
        )
    finally:
        for rank in ranks:
            rank.kill()
