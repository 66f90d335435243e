"""Outside projects in C, C++ and CUDA use Estoc by find_package, pkg-config and FetchContent."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from commands import BUILD, ROOT, SAME_WARNINGS, SETTINGS, SONAME, VERSION, run


@pytest.fixture
def project(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "project/examples")
    return shutil.copytree(
        ROOT / "tests/packages/consumer", tmp_path / "project", dirs_exist_ok=True
    )


def configure(project, build, *settings, **keywords):
    flags = [f"-D{setting}" for setting in (f"EXAMPLES={project}/examples", *settings)]
    return run("cmake", "-GNinja", "-S", project, "-B", build, *flags, **keywords)


def changed_settings(build):
    before, after = (
        (build / name).read_text().splitlines() for name in ("before.txt", "after.txt")
    )
    return set(before) ^ set(after)


@pytest.mark.parametrize("language", ["C", "CXX", "CUDA"])
def test_find_package(prefix, project, language):
    build = project / "build"
    settings = [f"LANGUAGE={language}", f"CMAKE_PREFIX_PATH={prefix}", f"VERSION={VERSION}"]
    libraries = Path(SETTINGS["ESTOC_NVRTC"]).parent
    # NVIDIA's wheels keep their libraries where nvcc does not look.
    configure(project, build, *settings, CUDACXX=SETTINGS["ESTOC_NVCC"], CUDAFLAGS=f"-L{libraries}")
    assert changed_settings(build) == set()
    run("cmake", "--build", build)
    assert str(prefix) in run("ldd", build / "program")
    run(build / "program")


@pytest.mark.parametrize("version", ["0.0", "99"])
def test_find_package_refuses_another_version(prefix, project, version):
    settings = ["LANGUAGE=NONE", f"CMAKE_PREFIX_PATH={prefix}", f"VERSION={version}"]
    assert f"version: {VERSION}" in configure(project, project / "build", *settings, succeeds=False)


def test_installed_files_do_not_name_the_checkout(prefix):
    # CUDA itself may lie in the checkout's .venv.
    cuda = str(Path(SETTINGS["ESTOC_NVRTC"]).parents[1])
    texts = [path.read_text() for path in (*prefix.rglob("*.cmake"), *prefix.rglob("*.pc"))]
    binaries = [*prefix.glob("bin/*"), *prefix.glob("lib*/*.so")]
    texts += [run("readelf", "-d", path.relative_to(prefix), cwd=prefix) for path in binaries]
    assert len(binaries) == 4
    for text in texts:
        for folder in (ROOT, BUILD, prefix.parent):
            # A checkout at /estoc is spelled like the end of other paths.
            whole_path = rf"(?:(?<![\w}}.])|(?<=-[IL])){re.escape(str(folder))}(?![\w-])"
            assert not re.search(whole_path, text.replace(cuda, ""))


def test_library_has_a_versioned_soname(prefix):
    [library] = prefix.glob("lib*/libestoc.so")
    assert f"soname: [{SONAME}]" in run("readelf", "-d", library)
    assert library.resolve().name == f"libestoc.so.{VERSION}"


def test_installed_profiler_verifies_a_product(prefix, tmp_path):
    output = run(prefix / "bin/estoc-profiler", "--m=40", "--n=24", "--k=72", cwd=tmp_path)
    assert re.search("verified|passed", output, re.IGNORECASE)


@pytest.mark.parametrize(
    "command", [["cc", "-std=c99", "examples/gemm.c"], ["c++", "-std=c++20", "gemm.cpp"]]
)
def test_pkg_config(prefix, project, command):
    [folder] = prefix.glob("lib*/pkgconfig")
    assert run("pkg-config", "--modversion", "estoc", PKG_CONFIG_PATH=folder).strip() == VERSION
    flags = run("pkg-config", "--cflags", "--libs", "estoc", PKG_CONFIG_PATH=folder)
    run(*command, *shlex.split(flags), "-o", "program", cwd=project)
    run(project / "program", LD_LIBRARY_PATH=folder.parent)


@pytest.mark.full
@pytest.mark.parametrize(
    ("language", "text"), [("CXX", "a is 2x3 but b is 2x3"), ("C", " 0 wrong")]
)
def test_fetch_content(tree, project, language, text):
    build = tree / "build"
    launcher = shutil.which("ccache") or ""
    settings = [
        f"LANGUAGE={language}",
        f"SOURCE={tree}",
        f"CMAKE_PREFIX_PATH={SETTINGS['CMAKE_PREFIX_PATH']}",
        f"CMAKE_CXX_COMPILER_LAUNCHER={launcher}",
        "CMAKE_CXX_FLAGS=-O2 -DNDEBUG",
        SAME_WARNINGS,
    ]
    configure(project, build, *settings)
    # A project in C gains a C++ compiler.
    gained = "CMAKE_CXX_" if language == "C" else ()
    assert [line for line in changed_settings(build) if not line.startswith(gained)] == []
    run("cmake", "--build", build, CCACHE_BASEDIR=tree)
    assert text in run(build / "program")

    targets = run("ninja", "-C", build, "-t", "targets", "all")
    for unwanted in ("test-", "example-", "bench-", "estoc-profiler", "_native"):
        assert f"\n{unwanted}" not in targets
    assert not list(build.rglob("libestoc_simulated_runtime*"))
    run("cmake", "--install", build, "--prefix", project / "installed")
    assert not (project / "installed").exists()
