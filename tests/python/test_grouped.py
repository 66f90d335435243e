"""Groups of rows, groups of K, and lists of matrices."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from estoc import expr
from fused import Case, PerGroup, running_totals, whole, wide
from operands import BF16, FP32, KINDS, Guarded, Storage, needs_gpu, normal, poisoned
from reference import assert_product

SIZES = st.lists(st.sampled_from([0, 0, 1, 8, 16, 17, 63, 64, 65, 130]), max_size=6)
SIDES = st.sampled_from([1, 8, 24, 33, 72])
STORAGES = st.builds(
    Storage,
    by_columns=st.booleans(),
    row_multiple=st.sampled_from([1, 8]),
    offset=st.sampled_from([0, 0, 1]),
)


@st.composite
def cases(draw):
    sizes, other, n = draw(SIZES), draw(SIDES), draw(SIDES)
    total = sum(sizes) + draw(st.sampled_from([0, 0, 5]))
    ends = running_totals(sizes, draw(st.sampled_from([np.int32, np.int64])))
    storages = {name: draw(STORAGES) for name in ("a", "b", "out")} | {
        "ends": Storage(step=draw(st.integers(1, 2)))
    }
    if draw(st.booleans()):
        return Case(whole(other, total), whole(total, n, seed=1), ends=ends, storages=storages)
    case = Case(whole(total, other), whole(len(sizes), other, n), ends=ends, storages=storages)
    if draw(st.booleans()):
        random = np.random.default_rng(total)
        case.a, case.gather = whole(9, other), random.integers(0, 9, total)
        case.scatter, case.out_rows = random.permutation(total + 2)[:total], total + 2
    return case


@settings(max_examples=25)
@given(case=cases())
def test_any_sizes_and_layouts(case):
    case.check(KINDS[-1])


@pytest.mark.full
@settings(max_examples=400)
@given(case=cases(), choice=st.integers(0, 1000))
def test_any_sizes_and_layouts_on_any_kernel(case, choice):
    runs = list(case.candidates(KINDS[-1]).values()) or [None]  # An empty product has none.
    case.check(KINDS[-1], runs[choice % len(runs)])


def test_very_uneven_rows(kind):
    sizes = [162, 0, 2577, 446, 0, 83]
    a, b = normal((sum(sizes), 40)), normal((len(sizes), 40, 24))
    ends = running_totals(sizes)
    found = kind.values(estoc.grouped_gemm(*map(kind.array, (a, b, ends))))
    for group, (size, end) in enumerate(zip(sizes, ends, strict=True)):
        assert_product(found[end - size : end], a[end - size : end], b[group])


@pytest.mark.parametrize("scatter", [None, np.arange(16)[::-1]])
def test_groups_that_cut_the_vectors_of_a_result_stored_by_columns(scatter):
    case = Case(whole(16, 64), whole(2, 64, 64), ends=running_totals([3, 10]), scatter=scatter)
    case.storages = {"out": Storage(by_columns=True)}
    case.check(KINDS[-1])


@pytest.mark.parametrize(
    ("operation", "swap"),
    [("gemm_256x16x64_1x1_cooperative", True), ("gemm_128x64x64_1x1_cooperative", False)],
)
def test_a_tile_stored_during_the_next_ends_with_its_own_group(operation, swap):
    sizes = [9, 7, 0, 13, 1, 16, 17, 3]
    a, b = normal((sum(sizes), 192)), normal((len(sizes), 192, 256))
    ends = running_totals(sizes)
    kind = KINDS[-1]
    arrays = dict(zip(("a", "b", "ends"), map(kind.array, (a, b, ends)), strict=True))
    found = kind.values(estoc.manifest.find(operation).run(**arrays, swap=swap, max_sms=1))
    for group, (size, end) in enumerate(zip(sizes, ends, strict=True)):
        assert_product(found[end - size : end], a[end - size : end], b[group])


@pytest.mark.parametrize("gathers", [False, True])
def test_blocks_claim_more_tiles_than_they_have_posts(gathers):
    sizes = np.random.default_rng(0).integers(0, 100, 90)
    case = Case(whole(sizes.sum(), 8), whole(len(sizes), 8, 8), ends=running_totals(sizes))
    case.gather = np.arange(sizes.sum()) % 77 if gathers else None
    operation = estoc.manifest.find("gemm_128x32x64_1x1_cooperative")
    case.check(KINDS[-1], partial(operation.run, swap=False, max_sms=2))


@pytest.mark.parametrize(("n", "copied"), [(256, False), (4096, True)])
def test_rows_that_many_tiles_read_are_gathered_once(n, copied):
    kind = KINDS[-1]
    a, gather = whole(50, 264), np.arange(4500) % 50
    b = whole(2, 264, n), whole(2, 264, n, seed=1)
    case = Case(a, b, lambda e, g, u: g - u, ends=running_totals([30, 70]), gather=gather)
    call, _ = case.arrays(kind)
    assert ("a gathered" in estoc.explain(**call).copies) == copied
    found = estoc.grouped_gemm(**call | {"out_dtype": FP32})
    case.out_type = FP32
    case.verify([kind.values(found)])


@pytest.mark.parametrize(
    ("rows", "epilogue", "copied"),
    [(2**15, None, True), (2**15 + 1, None, False), (2**15, partial(expr.argmax, axis=1), False)],
    ids=["at the limit", "over it", "reduced"],
)
def test_the_copy_of_gathered_rows_is_bounded(rows, epilogue, copied):
    a, b = (torch.empty(shape, dtype=torch.bfloat16) for shape in [(8, 4096), (1, 4096, 2560)])
    gather = torch.zeros(rows, dtype=torch.int32)
    how = estoc.explain(a, b, ends=torch.tensor([rows]), gather=gather, epilogue=epilogue)
    assert ("a gathered" in how.copies) == copied
    assert how.workspace_bytes < (2**28 * copied + 2**23)


@needs_gpu
def test_a_copy_of_gathered_rows_has_zeros_for_bad_indices(seeded_gpu):
    a, b = (
        torch.randint(-3, 4, shape, device="cuda").bfloat16()
        for shape in [(50, 264), (1, 264, 8192)]
    )
    ends, gather = torch.tensor([4500], device="cuda"), torch.arange(4500, device="cuda") % 52 - 1
    assert "a gathered" in estoc.explain(a, b, ends=ends, gather=gather).copies
    found = estoc.grouped_gemm(a, b, ends, gather=gather, out_dtype=torch.float32)
    with_zeros = torch.cat([a, a[:1] * 0]).double()
    assert torch.equal(found.double(), with_zeros[gather] @ b[0].double())


def test_more_groups_than_the_table_s_kernel_has_threads():
    sizes = np.random.default_rng(0).integers(0, 3, 600)
    Case(whole(sizes.sum(), 8), whole(600, 8, 8), ends=running_totals(sizes)).check(KINDS[-1])


def test_a_group_of_k_never_sees_its_neighbours(kind):
    a, b = whole(24, 40), whole(40, 16)
    a[:, 8:16] = b[8:16] = a[:, 32:] = b[32:] = np.nan
    Case(
        a, b, ends=np.array([0, 8, 16, 16, 32], np.int32), storages={"a": Storage(by_columns=True)}
    ).check(kind)


@pytest.mark.parametrize("shape", [(), (16,), (1, 16), (30, 1), (30, 16)])
@pytest.mark.parametrize("by_rows", [True, False])
def test_arguments_for_each_group(shape, by_rows):
    b = whole(3, 30, 16) if by_rows else whole(30, 16)
    args = PerGroup(whole(3, *shape)), whole(16)
    case = Case(
        whole(30, 30), b, lambda e, y, own, shared: y * own + shared, args, c=whole(30, 16), beta=2
    )
    case.ends = running_totals([9, 0, 18])
    case.check(KINDS[-1])


@pytest.mark.parametrize(
    ("rows", "groups", "k", "n"), [(0, 2, 8, 8), (9, 0, 8, 8), (9, 2, 0, 8), (9, 2, 8, 0)]
)
def test_empty_operands(kind, rows, groups, k, n):
    def epilogue(e, y):
        return y + 1, e.sum(y + 1, 0), e.sum(y + 1, 1), e.sum(y + 1)

    ends = running_totals([rows // 3] * groups)
    Case(whole(rows, k), whole(groups, k, n), epilogue, ends=ends, out_type=FP32).check(kind)
    Case(
        whole(rows, k), whole(k, n), epilogue=lambda e, y: (y + 1, e.sum(y + 1, 1)), ends=ends * 0
    ).check(kind)


@needs_gpu
def test_a_graph_replays_with_new_routing(seeded_gpu):
    a, b = (
        torch.randint(-3, 4, shape, device="cuda").bfloat16() for shape in [(900, 64), (5, 64, 72)]
    )
    ends, gather = (
        torch.zeros(5, dtype=torch.int32, device="cuda"),
        torch.arange(900, device="cuda"),
    )
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = estoc.grouped_gemm(a, b, ends, gather=gather, out_dtype=torch.float32)
    for sizes in [900, 0, 0, 0, 0], [1, 300, 0, 129, 7], [0] * 5:
        ends.copy_(torch.tensor(sizes).cumsum(0))
        gather.copy_(torch.randint(0, 900, (900,)))
        graph.replay()
        case = Case(
            a.double().cpu().numpy(),
            b.double().cpu().numpy(),
            ends=running_totals(sizes),
            gather=gather.cpu().numpy(),
            out_type=FP32,
        )
        case.verify([out.cpu().numpy()])


SHAPES = [
    (70, 40, 24),
    (1, 8, 200),
    (130, 136, 64),
    (0, 8, 8),
    (9, 16, 0),
    (33, 17, 5),
    (16, 24, 72),
]


@pytest.mark.parametrize("copies", [1, 9])
def test_lists(kind, copies):
    shapes = SHAPES * copies
    a = [normal((m, k), seed=seed) for seed, (m, n, k) in enumerate(shapes)]
    b = [normal((k, n), seed=seed) for seed, (m, n, k) in enumerate(shapes)]
    inputs = [[Guarded(kind, one) for one in side] for side in (a, b)]
    outputs = [poisoned(kind, (m, n)) for m, n, k in shapes]
    arrays = [[one.array for one in side] for side in (*inputs, outputs)]
    returned = estoc.grouped_gemm(*arrays[:2], out=arrays[2], alpha=0.5)
    assert all(one is given for one, given in zip(returned, arrays[2], strict=True))
    for output, left, right in zip(outputs, a, b, strict=True):
        assert_product(output.written_values(), left, right, alpha=0.5)


def test_lists_take_pairs_arguments_and_reductions(kind):
    sizes = [(70, 40), (9, 136), (130, 8)]
    a, b = [whole(m, 24) for m, n in sizes], [whole(24, n) for m, n in sizes]
    c, bias, scales = (
        [whole(m, n) for m, n in sizes],
        [whole(n) for m, n in sizes],
        whole(3, 1, dtype=FP32),
    )

    def arrays(values):
        return [kind.array(one) for one in values]

    found = estoc.grouped_gemm(
        arrays(a),
        (arrays(b), arrays([-one for one in b])),
        c=arrays(c),
        epilogue=lambda g, u, own, scale, number: (
            g * scale - u + own,
            expr.amax(u + number, axis=0),
        ),
        args=(
            estoc.per_group(arrays(bias)),
            estoc.per_group(kind.array(scales)),
            estoc.per_group([4, 5, 6]),
        ),
        out_dtype=FP32,
    )
    for index, (matrix, greatest) in enumerate(found):
        product = wide(a[index]) @ wide(b[index])
        g, u = wide(c[index]) + product, wide(c[index]) - product
        np.testing.assert_array_equal(
            kind.values(matrix), g * scales[index] - u + wide(bias[index])
        )
        np.testing.assert_array_equal(kind.values(greatest), u.max(0) + 4 + index)


def test_a_list_may_share_an_input_and_interleave_its_results(kind):
    a, out = kind.array(whole(20, 24)), kind.array(np.zeros((20, 32), BF16))
    b = whole(24, 32)
    estoc.grouped_gemm(
        [a, a], [kind.array(b[:, :16]), kind.array(b[:, 16:])], out=[out[:, :16], out[:, 16:]]
    )
    np.testing.assert_array_equal(wide(kind.values(out)), wide(whole(20, 24)) @ wide(b))


def test_an_empty_list():
    assert estoc.grouped_gemm([], []) == []
