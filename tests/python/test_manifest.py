"""Listing, asking, running and extending the manifest, and explaining a call."""

import re
from pathlib import Path

import numpy as np
import pytest

import estoc
from estoc import manifest
from operands import FP16, normal, poisoned
from reference import assert_product
from subprocesses import run_python

PLUGIN = Path(estoc.__file__).parents[2] / "lib/libestoc_host_plugin.so"
HOPPER = manifest.find("gemm_128x256x64_2x1_cooperative")
A, B = normal((40, 200), FP16), normal((200, 24), FP16)


def test_a_description_has_types_layouts_tile_and_architectures():
    own = HOPPER.describe()
    assert (own.kind, own.tile, own.cluster) == ("gemm", (128, 256, 64), (2, 1))
    assert own.dtypes == ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "uint8"]
    assert own.architectures == [90]
    assert "float64" in manifest.find("gemm_128x128x64_mma_2x4warps_1persm").describe().dtypes
    assert len(set(own.layouts)) == 8
    assert own.stages * 2 * (128 + 256) * 64 <= own.shared_bytes <= 227 * 1024


@pytest.mark.parametrize(
    ("filters", "rule"),
    [
        ({"name": "*x64_*_stream*"}, lambda own: own.tile[2] == 64 and own.split == "stream"),
        ({"kind": "linalg"}, lambda own: own.loop == "panels"),
        ({"architecture": 86}, lambda own: 86 in own.architectures),
        (
            {"tile": (64, 0, 64), "dtype": np.float16, "layouts": "cr*"},
            lambda own: own.tile[::2] == (64, 64) and "crr" in own.layouts,
        ),
    ],
)
def test_a_filter_agrees_with_the_descriptions(filters, rule):
    everything = manifest.operations()
    found = manifest.operations(**filters)
    assert 0 < len(found) < len(everything)
    assert found == [operation for operation in everything if rule(operation.describe())]


def test_a_filter_may_match_nothing():
    assert manifest.operations("gemm") == manifest.operations(out_dtype="int64") == []


def test_an_operation_says_why_it_cannot_run_a_problem():
    assert HOPPER.refusal(A, B, gpu=90) is None
    assert "Only architecture 90" in HOPPER.refusal(64, 64, 64, gpu=80)
    assert "a is float32" in HOPPER.refusal(A.astype("float32"), B)
    assert "a is 40x200 but b is 40x200" in HOPPER.refusal(A, A)
    assert "split_k = 2" in HOPPER.refusal(A, B, split_k=2, gpu=90)


def test_an_operation_runs_by_name(kind):
    [operation, *_] = manifest.operations("*mma*splitworkspace", architecture=86)
    out = poisoned(kind, (40, 24), FP16)
    a, b = (kind.array(values) for values in (A, B))
    operation.run(a, b, alpha=2, out=out.array, split_k=2)
    assert_product(out.written_values(), A, B, alpha=2)


def test_explain_ranks_every_operation_and_compiles_nothing():
    before = estoc.compilation_count()
    found = estoc.explain(333, 4096, 4097, gpu=90)
    assert estoc.compilation_count() == before
    candidates = [found.chosen, *found.runners_up]
    times = [candidate.predicted_microseconds for candidate in candidates]
    assert (found.source, times) == ("cost model", sorted(times))
    # A variant of a fitted operation stands for the one that is listed.
    names = {re.sub(r"x\d+x64_\dx\d(.*_of(\d+))", r"x\2x64_1x1\1", c.operation) for c in candidates}
    everything = {operation.name for operation in manifest.operations(kind="gemm")}
    assert names ^ set(found.excluded) == everything
    assert len(found.copies) == 2
    assert found.workspace_bytes > 0
    assert str(found).startswith(found.chosen.operation)


def test_explain_takes_arrays_sizes_and_overrides():
    sizes = estoc.explain(m=40, n=24, k=200, dtype="float16", layouts="rrr", bias=True)
    assert estoc.explain(A, B, B[0]).problem == sizes.problem
    forced = estoc.explain(A, B, operation=HOPPER, swap=True, gpu=90)
    assert (forced.source, forced.chosen.operation) == ("override", HOPPER.name)
    assert forced.chosen.swap
    assert estoc.explain(0, 8, 8).chosen is None


def test_a_gpus_description_gives_its_choices():
    for shape in [(1, 4096, 4096), (777, 1000, 9000), (8192, 8192, 512)]:
        here, there = estoc.explain(*shape), estoc.explain(*shape, gpu=estoc.gpu_description())
        assert here.description == there.description


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda: estoc.explain(4, 4), "explain: k is missing"),
        (lambda: estoc.explain(4, 4, 4, tile=1), "tile is not a keyword here"),
        (lambda: estoc.explain(A, A), "gemm: a is 40x200 but b is 40x200"),
        (lambda: estoc.explain(A, B, out_dtype="float64"), "out is float64"),
        (lambda: estoc.explain(4, 4, 4, layouts="rr"), "the layouts are 'rr'"),
        (lambda: estoc.explain(4, 4, 4096, split_k=2**30), "split_k = 1073741824"),
        (lambda: estoc.explain(4, 4, 4, gpu="name=x sms=3"), "a whole line from gpu_description"),
        (lambda: HOPPER.refusal(4, 4, 4, gpu=81), "the GPU is '81'"),
        (lambda: manifest.operations(kind="gem"), "kind is 'gem'; it must be one of gemm"),
        (lambda: manifest.operations(layouts="rc"), "the layouts are 'rc'"),
        (lambda: manifest.operations(layouts="z*"), "the layouts are 'z"),
        (lambda: manifest.operations(architecture=9), "the architecture is 9"),
        (lambda: HOPPER.describe(7), "the architecture is 7"),
        (lambda: manifest.find("x"), "the operation is 'x'"),
        (lambda: manifest.append(tile=(100, 256, 64)), "The tile's M must be"),
        (lambda: manifest.append(cluster=(2, 1)), "already has an operation named"),
        (lambda: manifest.append("a*/"), "letters, digits and underscores"),
        (lambda: manifest.append(split="stream tile=1x1x1"), "it must be one word"),
        (lambda: manifest.load_plugin("missing.so"), "'missing.so' does not load"),
        (lambda: manifest.load_plugin(estoc._native.__file__), "must define"),
    ],
)
def test_mistakes_are_named(action, text):
    with pytest.raises(estoc.Error, match=text):
        action()


def test_the_planner_takes_appended_operations():
    """The new tile fills the GPU with exactly one wave, which no built-in one does."""
    script = f"""
import estoc, numpy as np
mine = estoc.manifest.append("mine", tile=(128, 208, 64))
print(estoc.explain(128 * 12, 208 * 11, 1024).chosen.operation)
a = np.arange(130 * 80).reshape(130, 80).astype("float16") % 7
exact = a.astype(float) @ a.T.astype(float)
assert (mine.run(a, a.T, out_dtype="float32") == exact).all()

for _ in range(2):
    estoc.manifest.load_plugin({str(PLUGIN)!r})
print(estoc.explain(a, a.T, out_dtype="float32").chosen)
print(estoc.explain(a, a.T).excluded["host_eager"])
before = estoc.compilation_count()
assert (estoc.gemm(a, a.T, out_dtype="float32") == exact).all()
assert estoc.compilation_count() == before
"""
    printed = run_python(script, ESTOC_DEVICE="sim", ESTOC_ARCHITECTURE="90")
    assert printed == "mine\nhost_eager\nIt takes float16, and gives float32.\n"
