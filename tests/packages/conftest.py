"""What the tests of the packages share: an installed folder, an sdist and a copy of the tree."""

import sys

import pytest

from commands import BUILD, ROOT, VERSION, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The main build, installed and then moved to a name with a space."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="session")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    script = "import sys, scikit_build_core.build as b; b.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", script, folder, cwd=ROOT)
    return folder / f"estoc-{VERSION}.tar.gz"


@pytest.fixture
def tree(sdist, tmp_path):
    """The sdist, unpacked."""
    run("tar", "xf", sdist, cwd=tmp_path)
    return tmp_path / f"estoc-{VERSION}"
