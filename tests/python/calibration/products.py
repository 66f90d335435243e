"""Every form of `mma` and `wgmma`: their fragments, their descriptors and their sums."""

from itertools import product

import numpy as np

from .case import FORMATS, Case, bits_of, load, registers, store, to_shared

# How the elements of A, B and C are drawn. Exponents are clipped to each format's range.
PLAIN = {"low": -2, "high": 2}
MIXTURES = [
    (PLAIN, PLAIN, {"low": -2, "high": 5}),
    ({"low": 0, "high": 0, "negative": 0},) * 3,
    ({"low": -12, "high": 6, "zero": 25},) * 3,
    ({"low": -130, "high": 70},) * 3,
    ({"low": -2000, "high": -2000}, PLAIN, {"low": -2000, "high": -2000, "zero": 50}),
    ({"low": -20, "high": -5}, {"low": -9, "high": -4}, {"low": -30, "high": -12, "zero": 30}),
    ({"low": -80, "high": -62},) * 2 + ({"low": -128, "high": -124, "zero": 60},),
    ({"low": 60, "high": 63},) * 2 + ({"low": 124, "high": 127, "zero": 30},),
    ({"low": -2, "high": 2, "zero": 10, "special": 3},) * 3,
    ({"low": -9, "high": 15, "zero": 85},) * 2 + ({"low": -40, "high": 0, "zero": 40},),
    ({**PLAIN, "zero": 100, "negative": 100}, {**PLAIN, "negative": 2}, {**PLAIN, "zero": 90}),
    ({"low": 0, "high": 1, "short": 100, "zero": 60},) * 3,
]


def elements(random, name, size, rounds, role):
    """`rounds` rows of `size` bytes for each mixture. `role` is 0, 1 or 2 for A, B or C."""
    bits = bits_of(name)
    if name in FORMATS:
        parts = [random.floats(rounds * size * 8 // bits, name, **m[role]) for m in MIXTURES]
        return np.concatenate(parts).astype(f"u{bits // 8}").view(np.uint8).reshape(-1, size)
    words = random.bits(len(MIXTURES) * rounds * size // 4, 32).astype(np.uint32)
    if role == 2:  # Half lie where a sum may overflow.
        words = np.where(words & 1, words, (words >> 17) + np.uint32(2**31 - 2**14))
    return words.view(np.uint8).reshape(-1, size)


def warp_product(opcode, types, counts, rounds=8):
    """`types` and `counts` are those of the registers of A, B and C."""
    bits = 64 if types[0] == "f64" else 32
    sizes = [count * bits // 8 for count in counts]
    a, b, c = (registers(*pair) for pair in zip("abc", counts, strict=True))
    body = f"mad.wide.u32 %at, %index, {sum(sizes)}, %in;"
    body += "".join(load("abc"[role], counts[role], bits, sum(sizes[:role])) for role in range(3))
    body += f"{opcode} {c}, {a}, {b}, {c};" + store("c", counts[2], bits)

    def make_input(random):
        return np.hstack([elements(random, types[r], sizes[r], 32 * rounds, r) for r in range(3)])

    blocks = len(MIXTURES) * rounds
    name = opcode.replace(".sync.aligned", "")
    return Case(name, body, make_input, blocks * 32 * sizes[2], blocks, result=types[2])


def mma(m, k, total, a, b, modifier=""):
    opcode = f"mma.sync.aligned.m{m}n8k{k}.row.col{modifier}.{total}.{a}.{b}.{total}"
    register_bits = 32 * max(bits_of(a), 32)
    counts = [m * k * bits_of(a), 8 * k * bits_of(b), m * 8 * bits_of(total)]
    return warp_product(opcode, (a, b, total), [count // register_bits for count in counts])


def warp_products():
    for k, (total, name) in product([8, 16], [("f32", "f16"), ("f16", "f16"), ("f32", "bf16")]):
        yield mma(16, k, total, name, name)
    for k in [4, 8]:
        yield mma(16, k, "f32", "tf32", "tf32")
    for m, k in [(8, 4), (16, 4), (16, 8), (16, 16)]:
        yield mma(m, k, "f64", "f64", "f64")
    for k, total, a, b in product([16, 32], ["f32", "f16"], ["e4m3", "e5m2"], ["e4m3", "e5m2"]):
        yield mma(16, k, total, a, b)
    for bits, (m, depth) in product([8, 4], [(8, 128), (16, 128), (16, 256)]):
        for a, b, modifier in [("s", "s", ""), ("u", "s", ".satfinite"), ("u", "u", "")]:
            yield mma(m, depth // bits, "s32", f"{a}{bits}", f"{b}{bits}", modifier)


def wgmma(total, a, b, *, n=16, span=0, transposed=0, from_registers=False, sign=1, modifier=""):
    """With a `span`, or transposed, the operands are spread out and start inside a swizzle."""
    spread = span != 0 or transposed != 0
    region = 16384 if spread else 2048
    leading, stride = (3072, 1024) if spread else (128, 256)
    mode = {0: 0, 128: 1, 64: 2, 32: 3}[span]
    start = 32 if span > 32 and not transposed else 0
    fields = leading // 16 << 16 | stride // 16 << 32 | mode << 62
    count = n * bits_of(total) // 64
    own = 4 * (4 + count)
    block_bytes = 2 * region + 128 * own
    shape = f"m64n{n}k{256 // bits_of(a)}{modifier}.{total}.{a}.{b}"
    tail = "" if total == "s32" else f", {sign}, 1"
    if bits_of(a) == 16:
        tail += f", {transposed}" * (1 if from_registers else 2)
    body = f"""{to_shared(2 * region, 128, block_bytes)}
      mul.lo.u32 %place, %block, {block_bytes}; mad.lo.u32 %place, %thread, {own}, %place;
      mad.wide.u32 %at, %place, 1, %in;
      {load("a", 4, 32, 2 * region)} {load("c", count, 32, 2 * region + 16)}
      .reg .b64 %left, %right; add.u32 %place, %shared, {start}; bfe.u32 %place, %place, 4, 14;
      cvt.u64.u32 %left, %place; or.b64 %left, %left, {fields:#x};
      add.u64 %right, %left, {region // 16};
      wgmma.fence.sync.aligned;
      wgmma.mma_async.sync.aligned.{shape} {registers("c", count)},
        {registers("a", 4) if from_registers else "%left"}, %right, 1{tail};
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
      {store("c", count)}"""
    blocks = 1 if spread else len(MIXTURES)

    def make_input(random):
        tiles = [elements(random, name, region, 1, role) for role, name in enumerate((a, b))]
        own_parts = np.hstack(
            [elements(random, a, 16, 128, 0), elements(random, total, 4 * count, 128, 2)]
        )
        return np.hstack([*tiles, own_parts.reshape(len(MIXTURES), -1)])[:blocks]

    notes = [f"swizzle-{span}"] * spread + ["transposed"] * transposed
    notes += ["registers"] * from_registers + ["negated"] * (sign < 0)
    name = ",".join([f"wgmma.{shape}", *notes])
    return Case(name, body, make_input, blocks * 128 * count * 4, blocks, 128)


def warpgroup_products():
    bytes_ = ["e4m3", "e5m2"]
    forms = [
        ("f32", "bf16", "bf16"),
        ("f32", "tf32", "tf32"),
        *product(["f32", "f16"], ["f16"], ["f16"]),
    ]
    forms += [
        *product(["f32", "f16"], bytes_, bytes_),
        *product(["s32"], ["s8", "u8"], ["s8", "u8"]),
    ]
    for form in forms:
        yield wgmma(*form)
        yield wgmma(*form, from_registers=True, sign=1 if form[0] == "s32" else -1)
    yield wgmma("s32", "s8", "s8", modifier=".satfinite")
    yield wgmma("f32", "bf16", "bf16", n=64)
    yield wgmma("s32", "u8", "s8", n=48)
    yield wgmma("f16", "f16", "f16", n=80, span=128, transposed=1, from_registers=True)
    for span in [0, 32, 64, 128]:
        yield wgmma("f32", "bf16", "bf16", n=80, span=span, transposed=1)
    for span, name in product([32, 64, 128], ["f16", "tf32", "e4m3"]):
        yield wgmma("f32", name, name, n=80, span=span)


def wmma():
    def transfer(kind, shape, layout, name, count):
        bits = 64 if name == "f64" else 32
        opcode = f"wmma.{kind}.sync.aligned.{layout}.{shape}"
        size = 32 * 48 * bits_of(name) // 8
        if kind == "store.d":
            body = f"""mad.wide.u32 %at, %index, 64, %in; {load("a", count, bits)}
              {opcode}.global.{name} [%out], {registers("a", count)}, 48;"""
        else:
            body = f""".reg .b{bits} %a<{count}>;
              {opcode}.global.{name} {registers("a", count)}, [%in], 48;
              {store("a", count, bits)}"""
            size = 4 * count * bits
        name = f"wmma.{kind}.{layout}.{shape}.{name}"
        return Case(name, body, lambda random: random.bits(1536), size)

    forms = [(16, 16, 8, "tf32", ["f32"]), (8, 8, 4, "f64", ["f64"])]
    for m, n in [(16, 16), (32, 8), (8, 32)]:
        forms += [
            (m, n, 16, "f16", ["f32", "f16"]),
            (m, n, 16, "bf16", ["f32"]),
            (m, n, 16, "s8", ["s32"]),
        ]
    for m, n, k, name, totals in forms:
        shape, register_bits = f"m{m}n{n}k{k}", 32 * max(bits_of(name), 32)
        counts = [
            8 if name == "f16" else side * k * bits_of(name) // register_bits for side in (m, n)
        ]
        for layout, (kind, count) in product(["row", "col"], zip("ab", counts, strict=True)):
            yield transfer(f"load.{kind}", shape, layout, name, count)
        for total in totals:
            count = m * n * bits_of(total) // register_bits
            if name != "bf16":
                for layout, kind in product(["row", "col"], ["load.c", "store.d"]):
                    yield transfer(kind, shape, layout, total, count)
            types = f"{total}.{total}" if name == "f16" else f"{total}.{name}.{name}.{total}"
            for layouts in ["row.col", "col.row"]:
                opcode = f"wmma.mma.sync.aligned.{layouts}.{shape}.{types}"
                yield warp_product(opcode, (name, name, total), [*counts, count], 1)


def cases():
    return [*warp_products(), *warpgroup_products(), *wmma()]
