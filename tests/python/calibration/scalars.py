"""Conversions, arithmetic and exchanges, each on thousands of awkward operands."""

from itertools import product

import numpy as np

from .case import FORMATS, Case, bits_of

COUNT = 2048
ROUNDINGS = ["rn", "rz", "rm", "rp"]


def operands(random, name):
    if name.endswith("x2"):
        half = name[:-2]
        mask = np.uint64(2 ** bits_of(half) - 1)
        return operands(random, half) & mask | operands(random, half) << np.uint64(bits_of(half))
    if name in FORMATS:
        bias = 2 ** (FORMATS[name][0] - 1)
        ranges = [(-2, 2), (-27, 17), (-bias, bias), (-bias - 1, 3 - bias), (5, 65), (-152, -120)]
        choices = [random.floats(COUNT, name, *r, zero=4, special=4, short=60) for r in ranges]
    else:
        shift = random.between(COUNT, 0, 63).astype(np.uint64)
        edge = (np.uint64(1) << shift) + random.between(COUNT, -1, 1).astype(np.uint64)
        small = random.between(COUNT, -8, 70).astype(np.uint64)
        choices = [random.bits(COUNT), random.bits(COUNT) >> shift, edge, -edge, small]
    return np.choose(random.between(COUNT, 0, len(choices) - 1), choices)


def width_of(name):
    return max(2 * bits_of(name[:-2]) if name.endswith("x2") else bits_of(name), 16)


def case(opcode, result, *sources, code=None):
    """`code` computes `%d` from `%a`, `%b` and `%c`, which by default are the opcode's operands."""
    names = ["%a", "%b", "%c", "%e"][: len(sources)]
    width = 32 if result == "pred" else width_of(result)
    body = f".reg .b{width} %d; mad.wide.u32 %at, %index, {8 * len(sources)}, %in;"
    for index, (name, source) in enumerate(zip(names, sources, strict=True)):
        bits = width_of(source)
        body += f".reg .b{bits} {name}; ld.global.b{bits} {name}, [%at+{8 * index}];"
    body += f"mad.wide.u32 %at, %index, {width // 8}, %out;"
    if result == "pred":
        body += f"{opcode} %p, {', '.join(names)}; selp.b32 %d, 1, 0, %p;"
    else:
        body += code or f"{opcode} %d, {', '.join(names)};"
    body += f"st.global.b{width} [%at], %d;"

    def make_input(random):
        return np.stack([operands(random, source) for source in sources], axis=1)

    return Case(opcode, body, make_input, COUNT * width // 8, COUNT // 256, 256, result=result)


def same(opcode, arity):
    name = opcode.rpartition(".")[2]
    return case(opcode, name, *[name] * arity)


def conversions():
    def convert(modifiers, to, source, arity=1):
        return case(f"cvt{modifiers}.{to}.{source}", to, *[source] * arity)

    narrowing = [("f16", "f32"), ("bf16", "f32"), ("f32", "f64"), ("f16", "f64"), ("bf16", "f64")]
    from_whole = [("f32", "s32"), ("f32", "u64"), ("f64", "s64"), ("f16", "s32"), ("bf16", "u32")]
    for mode, pair in product(ROUNDINGS, narrowing + from_whole):
        yield convert(f".{mode}", *pair)
    to_whole = [("s32", "f32"), ("u32", "f32"), ("s64", "f64"), ("f32", "f32"), ("f64", "f64")]
    for mode, pair in product(ROUNDINGS, to_whole):
        yield convert(f".{mode}i", *pair)
    for to, source in product(
        ["s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"], ["f16", "f32", "f64"]
    ):
        yield convert(
            ".rni" if to in ("s32", "u32") and source == "f16" else ".rzi.sat", to, source
        )
    for to, extra in product(["f16", "bf16"], [".relu", ".satfinite"]):
        yield convert(f".rn{extra}", to, "f32")
    for to, modifiers in product(["f16x2", "bf16x2"], [".rn", ".rz", ".rn.relu.satfinite"]):
        yield convert(modifiers, to, "f32", 2)
    for narrow in ["e4m3x2", "e5m2x2"]:
        for modifiers in [".rn.satfinite", ".rn.satfinite.relu"]:
            yield convert(modifiers, narrow, "f32", 2)
        yield convert(".rn.satfinite", narrow, "f16x2")
        yield convert(".rn", "f16x2", narrow)
    for modifiers in [".rna", ".rna.satfinite", ".rn", ".rz", ".rn.relu"]:
        yield convert(modifiers, "tf32", "f32")
    for to, source in [("f32", "f16"), ("f32", "bf16"), ("f64", "f32"), ("f64", "f16")]:
        yield convert("", to, source)
    yield convert(".rn", "f16", "bf16")
    yield convert(".rn", "bf16", "f16")
    yield convert(".rni", "s32", "bf16")
    yield convert(".rni", "f16", "f16")
    yield convert(".sat", "f32", "f32")
    yield convert(".ftz", "f32", "f32")
    yield convert(".ftz", "f64", "f32")
    yield convert(".rn.ftz", "f32", "f64")
    yield convert(".rpi.ftz", "s32", "f32")
    for to, source in [("s8", "s32"), ("u16", "s64"), ("s32", "u32"), ("u64", "s16")]:
        yield convert("", to, source)
        yield convert(".sat", to, source)
    for to in ["u16", "s16"]:
        yield case(f"cvt.pack.sat.{to}.s32", "b32", "s32", "s32")
    for to in ["u8", "s8", "u4", "s4"]:
        yield case(f"cvt.pack.sat.{to}.s32.b32", "b32", "s32", "s32", "b32")


def floating():
    arities = {"add": 2, "mul": 2, "fma": 3, "div": 2, "sqrt": 1, "rcp": 1}
    for (name, arity), mode, kind in product(arities.items(), ROUNDINGS, ["f32", "f64"]):
        yield same(f"{name}.{mode}.{kind}", arity)
    for name, arity in arities.items():
        yield same(f"{name}.rn.ftz.f32", arity)
    for kind in ["f16", "f16x2", "bf16", "bf16x2"]:
        for name, arity in [("sub.rn", 2), ("mul.rn", 2), ("fma.rn", 3), ("fma.rn.relu", 3)]:
            yield same(f"{name}.{kind}", arity)
    for name, kind in product(["min", "max"], ["f16x2", "bf16", "f32", "f64"]):
        yield same(f"{name}.{kind}", 2)
    for name, kind in product(["neg", "abs"], ["f16", "bf16x2", "f32", "f64"]):
        yield same(f"{name}.{kind}", 1)
    for opcode in [
        "min.NaN.f32",
        "max.NaN.f16x2",
        "max.xorsign.abs.f32",
        "min.ftz.f32",
        "add.rn.sat.f32",
        "mul.rn.ftz.sat.f16",
        "copysign.f32",
        "copysign.f64",
    ]:
        yield same(opcode, 2)
    for relation in ["lt", "ne", "equ", "geu", "num", "le.ftz"]:
        yield case(f"setp.{relation}.f32", "pred", "f32", "f32")
    for name in ["finite", "infinite", "notanumber", "normal", "subnormal"]:
        yield case(f"testp.{name}.f32", "pred", "f32")
    yield case("set.ltu.f16x2.f16x2", "b32", "f16x2", "f16x2")
    yield case("set.ge.u32.bf16x2", "b32", "bf16x2", "bf16x2")
    yield case("slct.b32.f32", "b32", "b32", "b32", "f32")
    for space, kind in product(["global", "shared"], ["f32", "f64", "noftz.f16x2", "noftz.bf16"]):
        opcode, name = f"atom.{space}.add.{kind}", kind.rpartition(".")[2]
        at, bits = "%at" if space == "global" else "%place", width_of(name)
        code = f"""mad.lo.u32 %place, %thread, 8, %shared; st.{space}.b{bits} [{at}], %a;
          {opcode} %d, [{at}], %b; ld.{space}.b{bits} %d, [{at}];"""
        yield case(opcode, name, name, name, code=code)
    code = """.reg .b32 %x, %y; mov.b64 {%x, %y}, %b; st.global.b64 [%at], %a;
      red.global.add.v2.f32 [%at], {%x, %y}; ld.global.b64 %d, [%at];"""
    yield case("red.global.add.v2.f32", "f32x2", "f32x2", "f32x2", code=code)


def integers():
    for (
        opcode
    ) in """mul.hi.s64 mul.hi.u16 mul24.lo.s32 mul24.hi.s32 mul24.hi.u32 add.sat.s32 sub.sat.s32
        div.s32 div.u32 rem.s32 rem.u32 div.s64 rem.u64 div.s16 add.s16x2 min.u16x2 max.relu.s16x2
        min.relu.s32 shr.s32 shl.b32 szext.wrap.s32 szext.clamp.s32 szext.clamp.u32 bmsk.wrap.b32
        bmsk.clamp.b32""".split():  # noqa: SIM905
        yield same(opcode, 2)
    for (
        opcode
    ) in """mad.hi.s32 mad24.hi.s32 sad.s32 sad.u32 bfe.s32 bfe.u32 shf.l.clamp.b32 shf.r.wrap.b32
        dp4a.s32.u32 dp4a.u32.s32 dp2a.lo.s32.s32 dp2a.hi.u32.s32 prmt.b32 prmt.b32.f4e prmt.b32.b4e
        prmt.b32.rc8 prmt.b32.ecl prmt.b32.ecr prmt.b32.rc16 vadd4.u32.u32.u32.sat
        vsub2.s32.s32.s32.sat vabsdiff4.u32.u32.u32.add vavrg4.s32.s32.s32 vmin2.s32.s32.s32
        vmax4.u32.u32.u32 vset4.s32.s32.lt vset2.u32.u32.ge.add""".split():  # noqa: SIM905
        yield case(opcode, "b32", "b32", "b32", "b32")
    for opcode in ["bfind.s32", "bfind.shiftamt.u32", "cnot.b32", "brev.b64", "abs.s16"]:
        yield same(opcode, 1)
    yield case("bfi.b32", "b32", "b32", "b32", "b32", "b32")
    code = "and.b32 %b, %b, 31; rem.s32 %c, %c, 9; fns.b32 %d, %a, %b, %c;"
    yield case("fns.b32", "b32", "b32", "b32", "b32", code=code)
    for first, second, third in [
        ("add.cc.u32 %d, %a, %b", "addc.cc.u32 %d, %d, %c", "addc.u32 %d, %d, 0"),
        ("sub.cc.u32 %d, %a, %b", "subc.cc.u32 %d, %d, %c", "subc.u32 %d, %d, 0"),
        (
            "mad.lo.cc.u32 %d, %a, %b, %c",
            "madc.hi.cc.s32 %d, %a, %b, %d",
            "madc.lo.u32 %d, %a, %c, %d",
        ),
    ]:
        code = f"{first}; {second}; {third};"
        yield case(second.split()[0], "b32", "b32", "b32", "b32", code=code)
    for (first, second), bits in product([("sub", "addc"), ("add", "subc")], [32, 64]):
        code = f"{first}.cc.u{bits} %d, %a, %b; {second}.u{bits} %d, %d, %c;"
        yield case(f"{first}.cc,{second}.u{bits}", *[f"b{bits}"] * 4, code=code)
    for opcode in ["shr.s64", "shr.u64", "shl.b64", "shr.s16"]:
        yield case(opcode, opcode[4:], opcode[4:], "u32")
    for name in ["s64", "u64"]:
        code = f"and.b32 %b, %b, 255; and.b32 %c, %c, 255; bfe.{name} %d, %a, %b, %c;"
        yield case(f"bfe.{name}", name, name, "u32", "u32", code=code)
    for name in ["inc.u32", "dec.u32", "min.s32", "max.u64"]:
        kind = name[4:]
        code = f"""st.global.{kind} [%at], %a; atom.global.{name} %d, [%at], %b;
          ld.global.{kind} %d, [%at];"""
        yield case(f"atom.global.{name}", kind, kind, kind, code=code)


def exchanges():
    def exchange(opcode, code):
        return case(opcode, "b32", "b32", "b32", "b32", code=code.replace("OPCODE", opcode))

    for mode in ["up", "down", "bfly", "idx"]:
        yield exchange(f"shfl.sync.{mode}.b32", "OPCODE %d|%p, %a, %b, %c, -1; @%p not.b32 %d, %d;")
    for name in ["add.s32", "min.s32", "max.u32", "xor.b32"]:
        yield exchange(f"redux.sync.{name}", "OPCODE %d, %a, -1;")
    yield exchange("match.any.sync.b32", "and.b32 %a, %a, 7; OPCODE %d, %a, -1;")
    yield exchange("vote.sync.ballot.b32", "setp.lt.s32 %p, %a, %b; OPCODE %d, !%p, -1;")
    yield exchange("movmatrix.sync.aligned.m8n8.trans.b16", "OPCODE %d, %a;")


def cases():
    return [*conversions(), *floating(), *integers(), *exchanges()]
