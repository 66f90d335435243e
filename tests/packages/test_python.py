"""A wheel, an sdist and a git address each give a package that runs with no CUDA toolkit."""

import importlib.metadata
import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from commands import ROOT, SAME_WARNINGS, SETTINGS, SONAME, VERSION, run

NVIDIA = [f"nvidia-cuda-{part}" for part in ("nvrtc", "runtime", "cccl", "crt")]
SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"


def copy_installed(names, folder):
    """Install these from the running Python's own copies, which saves a download."""
    for name in names:
        for file in importlib.metadata.files(name):
            if file.parts[0] != ".." and file.suffix != ".pyc":
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), folder / file)


@pytest.fixture
def environment(tmp_path):
    """A virtual environment that holds only NumPy."""
    folder = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    copy_installed(["numpy"], folder / SITE)
    yield folder
    shutil.rmtree(folder)


def install(environment, *arguments, **keywords):
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    return run(*pip, "install", *arguments, **keywords)


def run_script(environment, **keywords):
    """Run the user's script outside the checkout, with no kernel in its cache."""
    shutil.copy(ROOT / "tests/packages/consumer/gemm.py", environment)
    cache = environment / "cache"
    return run("bin/python", "gemm.py", cwd=environment, ESTOC_CACHE_DIR=cache, **keywords)


def check_runs(environment, cuda):
    """The package computes right, and takes NVRTC and CUDA's headers only from `cuda`."""
    used = json.loads(run_script(environment).splitlines()[-1])
    package = environment / SITE / "estoc"
    folders = {Path(file).name: Path(file).resolve().parent for file in used["files"]}
    assert folders.pop(SONAME) == package
    for needed in ("libnvrtc.so", "libnvrtc-builtins.so", "cuda_fp16.h"):
        assert any(name.startswith(needed) for name in folders), folders
    assert {folder.parent for folder in folders.values()} == {cuda.resolve()}
    assert Path(used["include"]) == package / "include"


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    """Built from the sdist, offline, with the tools and the CUDA of the main build."""
    folder = tmp_path_factory.mktemp("wheel")
    run("tar", "xf", sdist, "--strip-components=1", cwd=folder)
    settings = ["build-dir=build", f"cmake.define.{SAME_WARNINGS}"]
    run(
        *[sys.executable, "-m", "pip", "wheel", "--no-index", "--no-build-isolation", "--no-deps"],
        *[f"--config-settings={setting}" for setting in settings],
        ".",
        cwd=folder,
        CCACHE_BASEDIR=folder,
    )
    [made] = folder.glob(f"estoc-{VERSION}-*.whl")
    return made


def test_wheel_holds_one_library_and_every_header(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if "libestoc" in name] == [f"estoc/{SONAME}"]
    wanted = [*(ROOT / "include").rglob("*.h*"), *(ROOT / "python/estoc").glob("*.py*")]
    for path in wanted:
        assert "estoc/" + str(path.relative_to(ROOT)).removeprefix("python/estoc/") in names
    assert {name.split("/")[0] for name in names} == {"estoc", f"estoc-{VERSION}.dist-info"}


def test_wheel_runs_on_its_declared_dependencies(wheel, environment):
    assert "nvidia-cuda-" in install(environment, "--no-index", wheel, succeeds=False)
    copy_installed(NVIDIA, environment / SITE)
    install(environment, "--no-index", wheel)
    cuda = environment / SITE / "nvidia/cu13"
    check_runs(environment, cuda)

    shutil.rmtree(environment / "cache")
    shutil.rmtree(cuda / "include")
    output = run_script(environment, succeeds=False)
    assert f"cuda_fp16.h is not in {cuda}/include" in output
    assert "nvidia-cuda-runtime" in output


def test_wheel_finds_nvidias_wheels_in_another_folder(wheel, environment):
    """As in an environment that inherits the system's PyTorch."""
    install(environment, "--no-index", "--no-deps", wheel)
    copy_installed(NVIDIA, environment / "system")
    (environment / SITE / "system.pth").write_text(str(environment / "system"))
    check_runs(environment, environment / "system/nvidia/cu13")


@pytest.mark.skipif("nvidia/cu13" in SETTINGS["ESTOC_NVRTC"], reason="there is no toolkit")
def test_wheel_runs_on_the_toolkit_that_built_it(wheel, environment):
    install(environment, "--no-index", "--no-deps", wheel)
    check_runs(environment, Path(SETTINGS["ESTOC_NVRTC"]).resolve().parents[1])


@pytest.mark.full
def test_wheel_takes_a_plugin_built_against_it(wheel, environment):
    install(environment, "--no-index", "--no-deps", wheel)
    copy_installed(NVIDIA, environment / SITE)
    package = environment / SITE / "estoc"
    folders = [package / "include", environment / SITE / "nvidia/cu13/include", ROOT / "tests"]
    run(
        *["c++", "-std=c++20", "-shared", "-fPIC", *(f"-I{folder}" for folder in folders)],
        *[ROOT / "tests/support/plugin/plugin.cpp", package / SONAME, "-o", "plugin.so"],
        cwd=environment,
    )
    script = "from estoc.manifest import *; load_plugin('plugin.so'); print(operations('host_e*'))"
    assert run("bin/python", "-c", script, cwd=environment) == "[host_eager]\n"


def install_without_a_toolkit(environment, requirement, tmp_path):
    """pip fetches what pyproject.toml names, and builds in a folder of its own."""
    copy_installed(NVIDIA, environment / SITE)
    output = install(
        environment,
        "--verbose",
        "--config-settings=cmake.define.ESTOC_CUDA_TOOLKITS=",
        f"--config-settings=cmake.define.{SAME_WARNINGS}",
        "--config-settings=build-dir=build",
        requirement,
        CCACHE_BASEDIR=tmp_path,
        TMPDIR=tmp_path,
    )
    [nvrtc] = [line for line in output.splitlines() if "Found NVRTC" in line]
    assert str(tmp_path) in nvrtc
    check_runs(environment, environment / SITE / "nvidia/cu13")


@pytest.mark.full
def test_sdist_installs(sdist, environment, tmp_path):
    install_without_a_toolkit(environment, sdist, tmp_path)


@pytest.mark.full
def test_git_address_installs(tree, environment, tmp_path):
    run("git", "init", cwd=tree)
    (tree / "PKG-INFO").unlink()
    run("git", "add", ".", cwd=tree)
    run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-ma", cwd=tree)
    install_without_a_toolkit(environment, f"git+file://{tree}", tmp_path)
