"""Runs netlib's level-3 test programs, with the shim preloaded."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import torch

from shim import SHIM

ANY_TYPE = ["gemm", "symm", "trmm", "trsm", "syrk", "syr2k"]
HERMITIAN = ["hemm", "herk", "her2k"]

GIVEN = os.environ.get("ESTOC_NETLIB_DIR")
INSTALLED = [program.parent for program in Path("/usr/lib").glob("*/blas/xblat3s")]

pytestmark = pytest.mark.skipif(
    not GIVEN and not INSTALLED, reason="needs Debian's libblas-test, or ESTOC_NETLIB_DIR"
)


def netlib_folder():
    return Path(GIVEN).resolve() if GIVEN else INSTALLED[0]


def input_text(prefix, routines, sizes):
    """Netlib's own, with only those routines, and with `sizes` if they are given."""
    text = (netlib_folder() / f"{prefix}blat3.in").read_text()
    wanted = "|".join(routines).upper()
    text = re.sub(rf"^(.(?!{wanted})\w+ +)T PUT", r"\1F PUT", text, flags=re.M)
    if sizes is None:
        return text
    values = f"{len(sizes)}\n{' '.join(map(str, sizes))}"
    text, count = re.subn(r"^.*NUMBER OF VALUES OF N\n.*", values, text, flags=re.M)
    assert count == 1
    return text


def check_program(prefix, routines, sizes, folder):
    # The folder may also hold the libraries that the programs need.
    libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(netlib_folder())])
    done = subprocess.run(
        [netlib_folder() / f"xblat3{prefix}"],
        input=input_text(prefix, routines, sizes),
        cwd=folder,
        env=os.environ
        | {
            "LD_PRELOAD": str(SHIM),
            "LD_LIBRARY_PATH": os.pathsep.join(libraries),
            "LD_DEBUG": "bindings",
            "LD_DEBUG_OUTPUT": str(folder / "bindings"),
        },
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    summary = (folder / f"{prefix}blat3.out").read_text()
    bindings = "".join(path.read_text() for path in folder.glob("bindings.*"))
    served = re.findall(r"xblat3. \S+ to \S*libestoc_blas\.so \S+ normal symbol `(\w+)_'", bindings)
    for name in (prefix + routine for routine in routines):
        assert name in served
        for tests in ["TESTS OF ERROR-EXITS", "COMPUTATIONAL TESTS"]:
            assert f"{name.upper():6} PASSED THE {tests}" in summary, summary
    assert "END OF TESTS" in summary
    assert "*****" not in summary, summary


@pytest.mark.parametrize(("prefix", "routines"), [("d", ANY_TYPE), ("c", ["herk"])], ids="dc")
def test_few_sizes(prefix, routines, tmp_path):
    check_program(prefix, routines, [0, 3], tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("prefix", "sdcz")
def test_netlibs_own_sizes_on_a_gpu_and_small_ones_in_the_simulator(prefix, tmp_path):
    on_gpu = torch.cuda.is_available() and os.environ.get("ESTOC_DEVICE") != "sim"
    routines = ANY_TYPE + HERMITIAN if prefix in "cz" else ANY_TYPE
    check_program(prefix, routines, None if on_gpu else [0, 1, 2, 5], tmp_path)
