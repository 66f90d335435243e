"""What a calibration case is, and the seeded numbers that it runs on."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DIGESTS = Path(__file__).with_name("h100.txt")
HEADER = """.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 dynamic[];
"""
SHARED_BYTES = 48 * 1024

# Exponent and fraction bits.
FORMATS = {
    "e4m3": (4, 3),
    "e5m2": (5, 2),
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 23),
    "f32": (8, 23),
    "f64": (11, 52),
}


class Random:
    """Numbers that depend on a name alone, and not on NumPy's version."""

    def __init__(self, name):
        self.name, self.calls = name, 0

    def bits(self, count, bits=64):
        self.calls += 1
        stream = hashlib.shake_128(f"{self.name} {self.calls}".encode()).digest(8 * count)
        return np.frombuffer(stream, np.uint64) >> np.uint64(64 - bits)

    def between(self, count, low, high):
        return (self.bits(count, 62) % np.uint64(high - low + 1)).astype(np.int64) + low

    def chance(self, count, percent):
        return self.between(count, 0, 99) < percent

    def floats(self, count, name, low, high, *, negative=50, zero=0, special=0, short=0):
        """Bit patterns with exponents from `low` to `high`. The keywords are percentages."""
        exponent_bits, fraction_bits = FORMATS[name]
        top = 2**exponent_bits - 1
        field = np.clip(self.between(count, low, high) + top // 2, 0, top - 1).astype(np.uint64)
        fraction = self.bits(count, fraction_bits)
        dropped = self.between(count, 0, fraction_bits).astype(np.uint64)
        fraction = np.where(self.chance(count, short), fraction >> dropped << dropped, fraction)
        field = np.where(self.chance(count, special), np.uint64(top), field)
        fraction = np.where((field == top) & self.chance(count, 70), np.uint64(0), fraction)
        magnitude = np.where(
            self.chance(count, zero), np.uint64(0), field << np.uint64(fraction_bits) | fraction
        )
        sign = self.chance(count, negative).astype(np.uint64)
        return sign << np.uint64(exponent_bits + fraction_bits) | magnitude


def bits_of(name):
    return 1 + sum(FORMATS[name]) if name in FORMATS else int(name[1:])


def registers(prefix, count):
    return "{" + ", ".join(f"%{prefix}{index}" for index in range(count)) + "}"


@dataclass
class Case:
    """A body finds `%in`, `%out`, `%map`, `%shared`, `%thread`, `%block` and `%index`."""

    name: str
    body: str
    make_input: Callable[[Random], np.ndarray]
    output_bytes: int
    blocks: int = 1
    threads: int = 32
    box: tuple[int, ...] = ()  # Of a tensor map of the input, or of the output if `stores` is set.
    swizzle: int = 0
    stores: bool = False
    result: str = ""  # The type of the output's elements, if they are numbers.

    def entry(self, name):
        return f"""
.visible .entry {name}(.param .align 64 .b8 map[128], .param .u64 in, .param .u64 out) {{
  .reg .b64 %in, %out, %map, %at; .reg .b32 %shared, %thread, %block, %index, %place;
  .reg .pred %p, %q;
  ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.b64 %map, map; cvta.param.u64 %map, %map;
  mov.u32 %shared, dynamic; mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x;
  mad.lo.u32 %index, %block, {self.threads}, %thread;
  {self.body}
}}
"""

    def arrays(self):
        """The input, and a zeroed output."""
        given = np.array(self.make_input(Random(self.name)), order="C")
        if self.stores:
            return given, np.zeros_like(given)
        return given, np.zeros(self.output_bytes, np.uint8)

    def canonical(self, output):
        """PTX leaves the bits of a NaN open, so all are made the same."""
        name = self.result.removesuffix("x2")
        if name not in FORMATS or bits_of(name) == 8:
            return output
        words = output.view(f"u{bits_of(name) // 8}")
        largest = words.dtype.type(2 ** (bits_of(name) - 1) - 1)
        infinity = words.dtype.type(2 ** FORMATS[name][0] - 1 << FORMATS[name][1])
        return np.where(words & largest > infinity, largest, words)

    def digest(self, output):
        return hashlib.sha256(self.canonical(output).tobytes()).hexdigest()[:12]

    def simulate(self):
        from estoc import sim

        given, out = self.arrays()
        tensor = out if self.stores else given
        mapped = sim.tensor_map(tensor, self.box, swizzle=self.swizzle) if self.box else bytes(128)
        source, args = HEADER + self.entry("k"), (mapped, given, out)
        sim.launch(source, "k", self.blocks, self.threads, args, shared_bytes=SHARED_BYTES)
        return out


def to_shared(size, threads, stride=0):
    """Copies `size` bytes of the input, `stride` further on for each block, to shared memory."""
    return f"""{{ .reg .b32 %w<4>, %byte; mul.lo.u32 %byte, %thread, 16;
  more: setp.ge.u32 %p, %byte, {size}; @%p bra done;
  mad.lo.u32 %place, %block, {stride}, %byte; mad.wide.u32 %at, %place, 1, %in;
  ld.global.v4.b32 {{%w0, %w1, %w2, %w3}}, [%at]; add.u32 %place, %shared, %byte;
  st.shared.v4.b32 [%place], {{%w0, %w1, %w2, %w3}}; add.u32 %byte, %byte, {16 * threads}; bra more;
  done: fence.proxy.async; bar.sync 0; }}"""


def from_shared(size):
    """One warp copies the first `size` bytes of shared memory to the output."""
    return f"""{{ .reg .b32 %w, %byte; bar.sync 0; mul.lo.u32 %byte, %thread, 4;
  more: add.u32 %place, %shared, %byte; ld.shared.b32 %w, [%place];
  mad.wide.u32 %at, %byte, 1, %out; st.global.b32 [%at], %w;
  add.u32 %byte, %byte, 128; setp.lt.u32 %p, %byte, {size}; @%p bra more; }}"""


def load(prefix, count, bits=32, offset=0):
    """Declares registers, and fills them from the thread's own part of the input at `%at`."""
    loads = (
        f"ld.global.b{bits} %{prefix}{i}, [%at+{offset + i * bits // 8}];" for i in range(count)
    )
    return f".reg .b{bits} %{prefix}<{count}>; " + " ".join(loads)


def store(prefix, count, bits=32):
    """Writes registers to the thread's own part of the output."""
    stores = (f"st.global.b{bits} [%at+{i * bits // 8}], %{prefix}{i};" for i in range(count))
    return f"mad.wide.u32 %at, %index, {count * bits // 8}, %out; " + " ".join(stores)
