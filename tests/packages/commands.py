"""Runs a user's commands, in an environment that knows nothing of the checkout."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ESTOC_BUILD_DIR", ROOT / "build"))
SETTINGS = {
    line.partition(":")[0]: line.partition("=")[2]
    for line in (BUILD / "CMakeCache.txt").read_text().splitlines()
}
VERSION = SETTINGS["CMAKE_PROJECT_VERSION"]
SONAME = "libestoc.so." + VERSION.rpartition(".")[0]

# With the main build's compiler, flags and relative paths, a copy of the tree compiles from ccache.
SAME_WARNINGS = "ESTOC_WARNINGS_AS_ERRORS=" + SETTINGS["ESTOC_WARNINGS_AS_ERRORS"]


def run(*command, cwd=None, succeeds=True, **variables):
    """Return all that the command prints."""
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH", "ESTOC_ARCHITECTURE")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["CXX"] = SETTINGS["CMAKE_CXX_COMPILER"]
    environment |= {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    return result.stdout
