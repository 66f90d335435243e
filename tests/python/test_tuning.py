"""Reading tuning files, precompiling, and sharing a cache. The C++ tests write the files."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import estoc
from estoc import expr
from exact import assert_exact, integers
from narrow import E4M3, bytes_
from operands import BF16, FP16, needs_gpu, normal
from reference import assert_product
from subprocesses import run_python

VERSION_1 = Path(__file__).parents[1] / "data/tuning-1/simulated_H100-132sm.tuning"
KEY = "gemm architecture=90 batch=1 m=64 n=64 k=64 a=bfloat16:row:128 b=bfloat16:column:128 out=bfloat16:row:16 c_bytes=0"  # noqa: E501
A, B = normal((40, 72), FP16), normal((72, 24), FP16)

MULTIPLY = """
import estoc, numpy as np
assert (estoc.gemm(np.ones((40, 72), "float16"), np.ones((72, 24), "float16")) == 72).all()
print(estoc.compilation_count())
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    """The simulator's tuning file, as format 1 has it."""
    monkeypatch.setenv("ESTOC_DEVICE", "sim")
    monkeypatch.setenv("ESTOC_TUNING_DIR", str(tmp_path))
    return Path(shutil.copy(VERSION_1, tmp_path))


def strided_problem():
    a = np.broadcast_to(np.zeros((8, 32), FP16), (5, 8, 32))
    return {"a": a, "b": np.zeros((5, 32, 16), FP16), "out": np.zeros((5, 8, 32), FP16)[..., ::2]}


@pytest.mark.parametrize(
    ("problem", "winner"),
    [
        ({"a": A, "b": B}, "gemm_128x128x64_1x1_pingpong"),
        (
            {"m": 16, "n": 4096, "k": 4096, "bias": True},
            "gemm_64x32x64_1x1_single_light_splitcluster, swapped, K in 7 parts",
        ),
        (
            {"m": 4097, "n": 512, "k": 1001, "out_dtype": "float32", "layouts": "rcc"},
            "gemm_128x256x64_2x1_cooperative, in place",
        ),
        (
            {
                "batch": 3,
                "m": 96,
                "n": 80,
                "k": 8192,
                "dtype": FP16,
                "c_dtype": "float32",
                "layouts": "crc",
            },
            "an_operation_since_removed, K in 11 parts",
        ),
        (strided_problem(), "gemm_128x128x64_mma_2x4warps_1persm_stream"),
    ],
)
def test_each_entry_of_version_1_is_followed(file, problem, winner):
    found = estoc.explain(**problem)
    assert (found.source, str(found.chosen)) == ("tuning file", winner), found
    assert str(file) in found.reason


def test_an_entry_without_a_config_is_looked_up_by_name(file):
    assert ".cluster = {2, 1}" in estoc.explain(64, 64, 64).chosen.config
    absent = estoc.explain(A, B, out_dtype="float32")
    assert absent.source == "cost model"
    assert "cannot be used: gemm: the operation is 'host_by_name'" in absent.reason


def test_a_call_runs_the_winner_unless_it_overrides(file):
    assert_product(estoc.gemm(A, B), A, B)
    assert estoc.explain(A, B, swap=True).source == "override"


def with_bias(function, bias=None, **more):
    bias = np.ones(64, BF16) if bias is None else bias
    a, b = np.ones((40, 256), BF16), np.ones((256, 64), BF16)
    return {"a": a, "b": b, "epilogue": lambda y, x: function(y + x), "args": (bias,), **more}


def test_an_entry_for_an_epilogue_is_followed(file):
    """Users keep such keys, so the digest of an epilogue may not change."""
    key = KEY.replace("m=64 n=64 k=64", "m=40 n=64 k=256").replace("column", "row")
    key += " args=bfloat16:by_column results=bfloat16:row:16 epilogue=3b5f2cf1"
    file.write_text(f"estoc-tuning 1\n{key} => operation=gemm_128x128x64_1x1_pingpong\nend\n")
    found = estoc.explain(**with_bias(expr.gelu))
    assert (found.source, str(found.chosen)) == ("tuning file", "gemm_128x128x64_1x1_pingpong")
    assert (estoc.gemm(**with_bias(expr.gelu)) == 256).all()


def test_a_key_has_all_that_the_choice_depends_on_but_no_value():
    def key(problem):
        return estoc.explain(**problem).problem

    x, w = np.ones((40, 256), BF16), np.ones((256, 64), BF16)
    a, b = bytes_(40, 256), bytes_(256, 64)
    scale, ends, rows = np.ones((40, 2), "float32"), np.array([3, 40]), np.arange(40)
    experts = {"a": x, "b": np.stack([w, w]), "ends": ends}
    problems = [
        {"a": x, "b": w},
        {"a": x, "b": (w, w)},
        {"a": x, "b": w, "ends": ends},
        {"a": x, "b": w, "ends": np.array([3, 4, 40])},
        {"a": x, "b": estoc.pack_int8(w.astype("int8"), w[:2])},
        {"a": x, "b": estoc.pack_int8(w.astype("int8"), w[:2], w[:2])},
        {"a": x, "b": estoc.pack_int8(w.astype("int8"), w[:4], group=64)},
        experts,
        experts | {"gather": rows},
        experts | {"scatter": rows},
        {"a": a, "b": b},
        {"a": a, "b": b, "precision": "fast"},
        {"a": estoc.scaled(a, 2), "b": b},
        {"a": estoc.scaled(a, scale[:, :1]), "b": b},
        {"a": estoc.scaled(a, scale, (1, 128)), "b": b},
        with_bias(expr.relu),
        with_bias(expr.gelu),
        with_bias(expr.gelu, x[:, :1]),
        with_bias(expr.gelu, out_dtype="float32"),
        with_bias(lambda y: expr.cast(y, E4M3)),
        with_bias(lambda y: expr.sum(y, axis=0)),
    ]
    assert len({key(problem) for problem in problems}) == len(problems)
    assert key(with_bias(lambda y: 2 * y, 5)) == key(with_bias(lambda y: 3 * y, 7))


def test_another_model_has_another_file(file):
    own = estoc.gpu_description()
    assert estoc.explain(64, 64, 64, gpu=own).source == "tuning file"
    for other in (own.replace("H100", "H200"), own.replace("sms=132", "sms=114")):
        assert estoc.explain(64, 64, 64, gpu=other).source == "cost model"


def test_line_ends_may_be_those_of_windows(file):
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert estoc.explain(A, B).source == "tuning file"


@pytest.mark.parametrize(
    "choice",
    [
        "operation=x tile=0x0x0",
        "operation=x tile=128x128x64 later_field=1",
        "operation=x tile=128x128x64 split=workspace split_k=1073741824",
        "operation=*/ tile=128x128x64",
        "swap=true",
    ],
)
def test_an_unusable_entry_leaves_the_choice_to_the_cost_model(file, choice):
    file.write_text(f"estoc-tuning 1\n{KEY} => {choice}\nend\n")
    found = estoc.explain(64, 64, 64)
    assert found.source == "cost model"
    assert "cannot be used" in found.reason


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda text: text[:-40], "is damaged"),
        (lambda text: text.replace("tuning 1", "tuning 2"), "is of version 2"),
    ],
)
def test_an_unusable_file_is_named_once_and_stops_no_call(file, capfd, change, warning):
    file.write_text(change(file.read_text()))
    assert estoc.explain(A, B).source == "cost model"
    assert_product(estoc.gemm(A, B), A, B)
    assert capfd.readouterr().err.count(f"{file} {warning}") == 1


def test_a_shipped_folder_holds_all_that_a_call_needs(file, tmp_path):
    done = estoc.precompile([(A, B), {"a": A, "b": B}], tmp_path / "made")
    assert (done.kernels, done.folder) == (1, str(tmp_path / "made"))
    shipped = (tmp_path / "made").rename(tmp_path / "shipped")
    before = {path: path.read_bytes() for path in shipped.iterdir()}
    shipped.chmod(0o555)
    for variables in (
        {"ESTOC_CACHE_DIR": str(tmp_path / "own"), "ESTOC_CACHE_PATH": f"{tmp_path}/no:{shipped}"},
        {"ESTOC_CACHE_DIR": str(shipped)},
    ):
        assert run_python(MULTIPLY, ESTOC_TUNING_DIR="", **variables) == "0\n"
    assert {path: path.read_bytes() for path in shipped.iterdir()} == before


def test_precompiling_without_a_gpu_warns_unless_one_is_named():
    script = """
import os, estoc
os.dup2(1, 2)
estoc.precompile([(8, 8, 0)], gpu=80)
print("named", flush=True)
estoc.precompile([(8, 8, 0)])
"""
    printed = run_python(script, CUDA_VISIBLE_DEVICES="", ESTOC_DEVICE="")
    assert printed.startswith("named\nestoc: there is no GPU, so the kernels are precompiled for")


def test_processes_share_a_cache_that_a_kill_has_left(tmp_path):
    variables = {"ESTOC_CACHE_DIR": str(tmp_path), "ESTOC_DEVICE": "sim"}
    # The kernel kills a process at its first write past that size.
    dying = """
import os, resource, signal
if os.fork() != 0:
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]) != -signal.SIGXFSZ)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
"""
    run_python(dying + MULTIPLY, PYTHONDONTWRITEBYTECODE="1", **variables)
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [5000]
    with ThreadPoolExecutor(3) as pool:
        assert "1\n" in list(pool.map(lambda _: run_python(MULTIPLY, **variables), range(3)))
    assert len(list(tmp_path.glob("*.kernel"))) == 1
    assert run_python(MULTIPLY, **variables) == "0\n"


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda: estoc.precompile((64, 64, 64)), r"problems\[0\] has type int"),
        (lambda: estoc.precompile([(A, B), (A, A)]), r"precompile: problems\[1\]: gemm: a is"),
        (lambda: estoc.precompile([(A, B)], "/dev/null/x"), "cannot take a kernel: Not a dir"),
        (lambda: estoc.precompile([], gpu=91), "the GPU is '91'"),
        (lambda: estoc.tune([(A, B)], progress=1), "progress has type int"),
        (lambda: estoc.tune([(A, B)]), "the device is the simulator"),
    ],
)
def test_mistakes_are_named(file, action, text):
    with pytest.raises(estoc.Error, match=text):
        action()


@needs_gpu
@pytest.mark.usefixtures("seeded_gpu")
def test_tuning_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("ESTOC_TUNING_DIR", str(tmp_path))
    a, b = integers(333, 1001), integers(555, 1001).T
    estoc.gemm(a, b)
    seen = []
    results = estoc.tune([(a, b), (16, 1024, 4096)], candidates=3, progress=seen.append)
    assert [str(result) for result in seen] == [str(result) for result in results]
    for result in results:
        assert [trial.failure for trial in result.trials] == [""] * 3
        assert 0 < result.trials[0].microseconds <= result.untuned_microseconds
    assert_exact(estoc.gemm(a, b), a, b)
    script = (
        "import estoc; found = estoc.explain(16, 1024, 4096); print(found.source, found.chosen)"
    )
    assert run_python(script) == f"tuning file {results[1].trials[0].candidate}\n"


@needs_gpu
@pytest.mark.usefixtures("seeded_gpu")
def test_tuning_an_epilogue_and_packed_weights_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("ESTOC_TUNING_DIR", str(tmp_path))
    weights = estoc.pack_int4(np.ones((1024, 512), "int8"), np.ones((8, 512), BF16))
    problems = [with_bias(expr.gelu), {"a": np.ones((16, 1024), BF16), "b": weights}]
    for problem, result in zip(problems, estoc.tune(problems, candidates=3), strict=True):
        assert [trial.failure for trial in result.trials] == [""] * 3
        assert estoc.explain(**problem).source == "tuning file"
