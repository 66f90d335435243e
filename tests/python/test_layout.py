"""Layouts and their algebra against brute force, with their text, pictures and refusals."""

import copy
import itertools
import math
import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from estoc import Error, Layout, layout
from subprocesses import run_python

EXTENTS = st.sampled_from([1, 2, 2, 3, 4, 4, 6])
STEPS = [0, 1, 1, 2, 2, 3, 4, 5, 6, 8, 12, 16, 24]
many = settings(max_examples=300)


def flat(nest):
    return [leaf for item in nest for leaf in flat(item)] if isinstance(nest, tuple) else [nest]


def leaves(value):
    return list(zip(flat(value.shape), flat(value.stride), strict=True))


def offsets(value):
    """Worked out from the shape and the strides, without the library."""
    result = [0]
    for extent, stride in leaves(value):
        result = [offset + step * stride for step in range(extent) for offset in result]
    return result


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except Error:
        return None


@st.composite
def layouts(draw, steps=STEPS, max_leaves=4):
    def strides(shape):
        is_leaf = isinstance(shape, int)
        return draw(st.sampled_from(steps)) if is_leaf else tuple(map(strides, shape))

    def tuples(items):
        return st.lists(items, min_size=2, max_size=3).map(tuple)

    shape = draw(st.recursive(EXTENTS, tuples, max_leaves=max_leaves))
    return Layout(shape, strides(shape))


@st.composite
def permutations(draw, gaps=(1,), rank=None):
    """Layouts that never repeat an offset. With no gaps, they fill a range."""
    extents = draw(st.lists(EXTENTS, min_size=rank or 1, max_size=rank or 3))
    strides, covered = [0] * len(extents), 1
    for index in draw(st.permutations(range(len(extents)))):
        strides[index] = covered * draw(st.sampled_from(gaps))
        covered = strides[index] * extents[index]
    return Layout(extents, strides)


signed_layouts = layouts([*STEPS, -1, -4, 2**40])
gapped_layouts = permutations((1, 1, 2, 3))


def cute_composition(a, b):
    """By mode, as CuTe's manual states it: divide out the stride, then keep the extent."""
    result = []
    for extent, stride in leaves(b):
        *bounded, (_, last_stride) = leaves(a)
        for size, step in bounded if stride else []:
            if size % stride and stride % size:
                return None
            kept = min(max(size // stride, 1), extent)
            if extent % kept:
                return None
            result.append((kept, step * stride))
            extent, stride = extent // kept, max(stride // size, 1)
        result.append((extent, last_stride * stride))
    return Layout(*zip(*result, strict=True))


@given(signed_layouts)
def test_indices_and_coordinates_give_the_offsets(value):
    wanted = offsets(value)
    assert [value(index) for index in range(value.size)] == wanted
    assert value.cosize == max(wanted) + 1
    sizes = [value.mode(index).size for index in range(value.rank)]
    backwards = itertools.product(*map(range, reversed(sizes)))
    assert [value(*reversed(coordinate)) for coordinate in backwards] == wanted


def test_the_last_leaf_goes_on_past_the_size():
    assert Layout("(4,6):(1,10)")(25) == 61
    assert Layout("(4,1):(1,10)")(9) == 21
    assert Layout("(4,6):(1,10)")(5, 7) == 75
    assert Layout("33:1")(np.int64(2**40)) == 2**40


@given(signed_layouts, st.booleans())
def test_a_layout_survives_text_and_pickle(value, swizzled):
    assert Layout(value.shape, value.stride) == value
    value = layout.swizzle(value, 2 * swizzled, 1, 3)
    assert value.swizzle == ((2, 1, 3) if swizzled else None)
    twins = [Layout(str(value)), eval(repr(value)), pickle.loads(pickle.dumps(value))]
    assert {*twins, copy.deepcopy(value), Layout(value)} == {value}


def test_spellings():
    wanted = Layout("(4,(2,3)):(1,(4,8))")
    assert Layout(" ( _4,\t(_2, 3) ) :\n(_1, (4,_8)) ") == wanted
    assert Layout([4, [np.int32(2), 3]]) == wanted
    assert layout.concatenate(4, "(2,3):(4,8)") == wanted
    assert layout.flatten(wanted) == Layout((4, 2, 3)) != wanted
    assert wanted != str(wanted)
    assert str(Layout("(8):(_-2)")) == "8:-2"
    assert str(Layout("Sw<3,3,3> o _0 o (_8,_64):(_64,_1)")) == "Sw<3,3,3> o (8,64):(64,1)"


@pytest.mark.parametrize(
    ("text", "character", "words"),
    [
        ("", 1, "whole number"),
        ("(4,6)", 6, "Expected ':'"),
        ("(4,6:(1,4)", 5, "Expected ',' or ')'"),
        ("(4,6)):(1,4)", 6, "Expected ':'"),
        ("(4,6):(1,4))", 12, "the end"),
        ("(4,6):(1,4,8)", 12, "nested as the shape"),
        ("(4,6):1", 7, "nested as the shape"),
        ("((2,2),6):(1,(2,4))", 14, "nested as the shape"),
        ("(4,):(1,)", 4, "whole number"),
        ("(4,0):(1,4)", 4, "at least 1"),
        ("4:1.5", 4, "the end"),
        ("4:1\0", 4, "the end"),
        ("4:9223372036854775808", 3, "exceeds"),
        ("(" * 100_000, 33, "32 deep"),
        ("(" + "1," * 100_000, 66, "32 leaves"),
        ("(4,\u0666):(1,4)", 4, "ASCII"),
        ("4:\ud800", 3, "ASCII"),
        ("Sw<3,3> o 8:1", 7, "swizzle"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_malformed_text_is_refused_at_its_place(text, character, words):
    with pytest.raises(Error, match=f"At character {character}: .*{re.escape(words)}") as refusal:
        Layout(text)
    assert len(str(refusal.value)) < 400


@many
@given(st.text("(),:-_ 0129Sw<>o", max_size=24))
def test_any_text_is_read_or_refused(text):
    value = attempt(Layout, text)
    assert value is None or Layout(str(value)) == value


endless = []
endless.append(endless)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Layout((2**32, 2**31)), "64 bits"),
        (lambda: Layout("3:4611686018427387904"), "64 bits"),
        (lambda: Layout(2, -(2**63)), "64 bits"),
        (lambda: Layout(2**64), "64 bits"),
        (lambda: Layout((4, 2.0)), "integers"),
        (lambda: Layout(None), "integers"),
        (lambda: Layout((4, 6), (1,)), "shape is (4, 6), stride is (1,). The strides must be"),
        (lambda: Layout(()), "at least one mode"),
        (lambda: Layout((4, -1)), "at least 1"),
        (lambda: Layout(endless), "32 deep"),
        (lambda: Layout((1,) * 33), "32 leaves"),
        (lambda: Layout("Sw<3,3,2> o 8:1"), "shift >= bits"),
        (lambda: Layout("4:2")(-1), "layout is 4:2, index is -1"),
        (lambda: Layout("4:2")(2**62), "64 bits"),
        (lambda: Layout("4:2")(1.0), "index has type float"),
        (lambda: Layout("4:2")(), "one index"),
        (lambda: Layout("4:2")(*range(40)), "one index"),
        (lambda: Layout("4:2").mode(2**32), "rank"),
        (lambda: layout.compose(4, None), "compose: b has type NoneType"),
        (lambda: layout.compose(4, "2:-1"), "negative stride"),
        (lambda: layout.compose("2:4611686018427387904", "2:2"), "64 bits"),
        (lambda: layout.compose(64, "Sw<1,0,1> o 4:1"), "swizzled"),
        (lambda: layout.complement("(2,2):(1,3)"), "gaps"),
        (lambda: layout.complement(4, 0), "at least 1"),
        (lambda: layout.divide(8, 0), "tile is 0"),
        (lambda: layout.divide(8, (2, 2)), "more tiles"),
        (lambda: layout.product(2**40, 2**40), "64 bits"),
        (lambda: layout.inverse("4:2"), "each offset under its size once"),
        (lambda: layout.swizzle(8, 1, 2**32, 1), "at most 31"),
        (lambda: layout.swizzle("Sw<1,0,1> o 4:1", 1, 0, 1), "only one swizzle"),
        (lambda: layout.concatenate("Sw<1,0,1> o 4:1", 2), "same swizzle"),
        (lambda: layout.partition(Layout((6, 8)), Layout((4, 8))), "whole number"),
        (lambda: layout.distribute(16, "(4,4):(1,4)", (8,)), "leaves its patch"),
        (lambda: layout.bank_conflicts(32, 3), "1, 2, 4, 8 or 16"),
        (lambda: layout.bank_conflicts(32, -2, -2), "1, 2, 4, 8 or 16"),
        (lambda: layout.bank_conflicts("32:2", 4, 4), "aligned"),
        (lambda: layout.bank_conflicts(32, warp=1), "that warp"),
        (lambda: layout.picture(8, max_rows=10**9), "256"),
        (lambda: layout.thread_value_picture(Layout((2**20, 2**20)), 8, 8), "2^20"),
        (lambda: layout.thread_value_picture(Layout((4, 4)), 2, 2), "leaves its patch"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(Error, match=re.escape(words)):
        call()


@given(signed_layouts)
def test_coalesce_keeps_the_offsets_and_leaves_nothing_to_merge(value):
    short = layout.coalesce(value)
    assert offsets(short) == offsets(value)
    assert short.size == 1 or 1 not in flat(short.shape)
    assert all(n * d != following for (n, d), (_, following) in itertools.pairwise(leaves(short)))


@many
@given(signed_layouts, layouts(max_leaves=3))
def test_compose_is_right_and_answers_wherever_cute_is_right(a, b):
    wanted = [a(index) for index in offsets(b)]
    found = attempt(layout.compose, a, b)
    if found is None:
        peer = cute_composition(a, b)
        assert peer is None or offsets(peer) != wanted
    else:
        assert offsets(found) == wanted
        if b.rank > 1:
            assert all(found.mode(i).size == b.mode(i).size for i in range(b.rank))


def test_a_composition_that_is_no_layout_is_refused():
    a, b = Layout("(4,6,8):(2,3,5)"), Layout("6:3")
    assert [a(b(index)) for index in range(6)] == [0, 6, 7, 8, 9, 15]
    with pytest.raises(Error, match=re.escape("compose: a is (4,6,8):(2,3,5), b is 6:3. ")):
        layout.compose(a, b)
    with pytest.raises(Error, match="carry"):
        layout.compose("(4,4):(1,10)", "(3,3):(1,1)")


def test_a_division_that_would_lose_elements_is_refused():
    value = Layout("(12,(4,8)):(7,(1,30))")
    with pytest.raises(Error, match=re.escape(f"layout is {value}, tile is 128:1")):
        layout.divide(value, 128)
    assert offsets(layout.divide(value, 96)) == offsets(value)


@given(gapped_layouts, st.integers(1, 300))
def test_a_complement_fills_the_gaps_once(value, size):
    rest = offsets(layout.complement(value, size))
    covered = sorted(offset + start for start in rest for offset in offsets(value))
    assert covered == list(range(len(covered)))
    assert rest == sorted(rest)
    period = max([n * d for n, d in leaves(value) if n > 1], default=1)
    assert size <= len(covered) < size + period


@many
@given(signed_layouts, gapped_layouts)
def test_divide_is_right_and_answers_wherever_cute_is_right(value, tile):
    order = layout.concatenate(tile, layout.complement(tile, value.size))
    wanted = [value(index) for index in offsets(order)]
    found = attempt(layout.divide, value, tile)
    if found is None:
        peer = cute_composition(value, order)
        assert peer is None or offsets(peer) != wanted
    else:
        assert (found.rank, found.mode(0).size) == (2, tile.size)
        assert offsets(found) == wanted


@given(permutations((1, 2), rank=3), EXTENTS, EXTENTS)
def test_tiles_by_mode_are_blocks(value, rows, columns):
    by_mode = layout.divide(value, (rows, columns))
    zipped = layout.zipped_divide(value, (rows, columns))
    m, n, k = value.shape
    down, across = math.ceil(m / rows), math.ceil(n / columns)
    assert zipped.shape == ((rows, columns), (down, across, k))
    for i, j, z in itertools.product(range(m), range(n), range(k)):
        tile = i // rows + down * (j // columns + across * z)
        assert zipped(i % rows + j % columns * rows, tile) == by_mode(i, j, z) == value(i, j, z)


@many
@given(gapped_layouts, layouts(max_leaves=2))
def test_a_product_puts_copies_in_the_free_places(block, arrangement):
    free = layout.complement(block, block.size * arrangement.cosize)
    starts = [free(index) for index in offsets(arrangement)]
    found = attempt(layout.product, block, arrangement)
    if found is None:
        peer = cute_composition(free, arrangement)
        assert peer is None or offsets(peer) != starts
    else:
        assert offsets(found) == [start + offset for start in starts for offset in offsets(block)]


@given(permutations(rank=2), permutations(rank=2))
def test_blocked_and_raked_products(block, grid):
    blocked, raked = layout.blocked_product(block, grid), layout.raked_product(block, grid)
    (m, n), (down, across) = block.shape, grid.shape
    for i, j, p, q in itertools.product(*map(range, (m, n, down, across))):
        wanted = block(i, j) + block.size * grid(p, q)
        assert blocked(i + m * p, j + n * q) == raked(p + down * i, q + across * j) == wanted


@many
@given(signed_layouts | gapped_layouts)
def test_inverses_undo(value):
    found = offsets(value)
    right = layout.right_inverse(value)
    assert [found[index] for index in offsets(right)] == list(range(right.size))
    both = attempt(layout.inverse, value)
    assert both == (right if sorted(found) == list(range(value.size)) else None)
    left = attempt(layout.left_inverse, value)
    assert left is None or [left(offset) for offset in found] == list(range(value.size))


@given(gapped_layouts)
def test_a_layout_with_gaps_has_a_left_inverse(value):
    left = layout.left_inverse(value)
    assert [left(offset) for offset in offsets(value)] == list(range(value.size))


@pytest.mark.parametrize(
    ("function", "arguments", "wanted"),
    [
        (layout.coalesce, ["(2,(1,6)):(1,(6,2))"], "12:1"),
        (layout.compose, ["(6,2):(8,2)", "(4,3):(3,1)"], "((2,2),3):((24,2),8)"),
        (layout.compose, ["(4,4):(1,10)", "4:5"], "4:11"),
        (layout.compose, ["(4,6):(6,1)", 8], "(4,2):(6,1)"),
        (layout.complement, ["(2,2):(1,6)", 24], "(3,2):(2,12)"),
        (layout.divide, ["(4,2,3):(2,1,8)", "4:2"], "((2,2),(2,3)):((4,1),(2,8))"),
        (layout.divide, [10, 4], "(4,3):(1,4)"),
        (layout.product, ["(2,2):(4,1)", 6], "((2,2),(2,3)):((4,1),(2,8))"),
        (layout.right_inverse, ["(4,8):(1,5)"], "4:1"),
        (layout.left_inverse, ["(4,8):(1,5)"], "(5,8):(1,4)"),
        (layout.divide, ["Sw<1,0,2> o 8:1", 2], "Sw<1,0,2> o (2,4):(1,2)"),
        (layout.product, ["Sw<1,0,2> o 8:1", 2], "Sw<1,0,2> o (8,2):(1,8)"),
    ],
)
def test_the_nesting_of_results(function, arguments, wanted):
    assert str(function(*arguments)) == wanted


@given(permutations(rank=2), permutations(rank=2), st.integers(1, 2), st.integers(1, 2))
def test_partition_gives_each_thread_its_blocks(threads, values, down, across):
    (m, n), (rows, columns) = threads.shape, values.shape
    tile = layout.swizzle(Layout((m * rows * down, n * columns * across), (1000, 1)), 2, 1, 3)
    shares = layout.partition(tile, threads, values)
    assert (shares.mode(0).size, shares.size) == (threads.size, tile.size)
    for i, j in itertools.product(*map(range, tile.shape)):
        thread = threads(i // rows % m, j // columns % n)
        patch = i // (rows * m) + down * (j // (columns * n))
        assert shares(thread, values(i % rows, j % columns) + values.size * patch) == tile(i, j)


MMA_SUMS = Layout("((4,8),(2,2)):((32,1),(16,8))")


def test_distribute_repeats_the_sums_of_mma():
    shares = layout.distribute("(32,16):(100,1)", MMA_SUMS, (16, 8))
    for lane, value, patch in itertools.product(range(32), range(4), range(4)):
        row = lane // 4 + 8 * (value // 2) + 16 * (patch % 2)
        column = 2 * (lane % 4) + value % 2 + 8 * (patch // 2)
        assert shares(lane, value + 4 * patch) == 100 * row + column


@pytest.mark.parametrize(
    ("lanes", "element_bytes", "vector", "wanted"),
    [
        ("32:1", 4, 1, 0),
        ("32:0", 4, 1, 0),
        ("32:1", 1, 1, 0),
        ("32:2", 4, 1, 1),
        ("32:32", 4, 1, 31),
        ("32:33", 4, 1, 0),
        ("32:-32", 4, 1, 31),
        ("3:32", 4, 1, 2),
        ("32:1", 8, 1, 0),
        ("(16,2):(1,16000)", 8, 1, 0),
        ("32:2", 8, 1, 2),
        ("32:8", 2, 8, 0),
        ("32:64", 2, 8, 28),
        ("Sw<3,3,3> o 32:64", 2, 8, 0),
    ],
)
def test_known_bank_conflicts(lanes, element_bytes, vector, wanted):
    assert layout.bank_conflicts(lanes, element_bytes, vector) == wanted


@given(signed_layouts, st.sampled_from([1, 2, 4, 8, 16]), st.integers(0, 3))
def test_bank_conflicts_against_a_count_of_every_byte(value, width, warp):
    warp %= math.ceil(value.size / 32)
    lanes = offsets(value)[32 * warp : 32 * warp + 32]
    together, wanted = {8: 16, 16: 8}.get(width, 32), 0
    for first in range(0, len(lanes), together):
        phase = lanes[first : first + together]
        words = {(offset * width + byte) // 4 for offset in phase for byte in range(width)}
        wanted += max(sum(word % 32 == bank for word in words) for bank in range(32)) - 1
    assert layout.bank_conflicts(value, width, warp=warp) == wanted


def svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg) if node.tag.endswith("text")]


def test_pictures():
    picture = layout.picture("(2,3):(-30,1)")
    assert str(picture).splitlines() == [
        "(2,3):(-30,1)",
        "      0   1   2",
        "  +------------",
        "0 |   0   1   2",
        "1 | -30 -29 -28",
    ]
    assert svg_texts(picture._repr_svg_())[-3:] == ["-30", "-29", "-28"]
    assert svg_texts(Layout("Sw<1,0,1> o 4:1")._repr_svg_())[0] == "Sw<1,0,1> o 4:1"
    assert layout.picture("3:40", element_bytes=2).text.split()[-3:] == ["0", "20", "8"]
    rows = layout.thread_value_picture(MMA_SUMS, 16, 8).text.splitlines()[3:]
    assert rows[9].split()[:5] == ["9", "|", "T4V2", "T4V3", "T5V2"]
    shared = layout.thread_value_picture("(2,2):(0,1)", 1, 3)
    assert shared.text.split()[-3:] == ["T0V0+", "T0V1+", "."]


def test_a_huge_layout_is_drawn_in_part():
    texts = svg_texts(Layout((2**31, 2**31))._repr_svg_())
    assert texts[0].endswith("cut to 32x32 of 2147483648x2147483648")
    assert len(texts) == 1 + 2 * 32 + 32 * 32


def test_the_import_brings_no_array_library():
    script = """
import sys, estoc
from estoc.layout import compose
print(compose is estoc.layout.compose, {"numpy", "torch"} & set(sys.modules))"""
    assert run_python(script) == "True set()\n"
    assert estoc.layout.Layout is Layout
