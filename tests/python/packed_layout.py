"""Reads packed bytes as the description of their layout says, with nothing from the library."""

import numpy as np

THREAD = np.arange(128)
UPPER = THREAD // 32 * 16 + THREAD % 32 // 4


def _fields(words, bits):
    """Splits the last axis's words, from their low bits, into a new axis."""
    return (words[..., None] >> np.arange(0, 32, bits, dtype=np.uint32)) & (2**bits - 1)


def _unit(raw, bits, run):
    """A unit's 64 lines. A thread's registers alternate between its two lines, and the four threads
    of a line take turns at `run` neighbours."""
    words = raw.view("<u4").reshape(-1, 128, 4).transpose(1, 0, 2).reshape(128, -1)
    # A word interleaves the registers that it holds.
    registers = _fields(words, bits).reshape(128, words.shape[1], run, -1).swapaxes(2, 3)
    by_line = registers.reshape(8 * 4, 4, -1, 2, run).transpose(3, 0, 2, 1, 4).reshape(2, 32, -1)
    lines = np.empty((64, by_line.shape[-1]), np.uint32)
    lines[UPPER[::4]], lines[UPPER[::4] + 8] = by_line
    return lines


def _nibbles(raw, bits):
    """A sparse record, as 64 lines of 16 nibbles."""
    own = _fields(raw.view("<u4"), 4)
    if bits == 16:
        halves = own.reshape(32, 4, 2, 4).transpose(2, 0, 1, 3)
    else:
        halves = own.reshape(32, 2, 2, 8).transpose(2, 0, 1, 3)
    lines = np.empty((64, 16), np.uint32)
    lines[UPPER[::4]], lines[UPPER[::4] + 8] = halves.reshape(2, 32, 16)
    return lines


def padded(lines, k):
    return -(-lines // 64) * 64, -(-k // 256) * 256


def read_codes(raw, k, n, bits, scale_type, group, zeros):
    """One matrix's codes, scales and zeros, with their padding. `group` is None for a column."""
    n, k = padded(n, k)
    groups = 1 if group is None else k // group
    codes = np.empty((k, n), np.uint32)
    numbers = np.empty((1 + zeros, groups, n), scale_type)
    code_bytes = 64 * k * bits // 8
    assert raw.size == n // 64 * (code_bytes + 64 * len(numbers) * groups * numbers.itemsize)
    for first, panel in zip(range(0, n, 64), np.split(raw, n // 64) if n else [], strict=True):
        for index, unit in enumerate(panel[:code_bytes].reshape(-1, 512 * bits)):
            codes[64 * index : 64 * index + 64, first : first + 64] = _unit(unit, bits, 2).T
        entries = panel[code_bytes:].view(scale_type).reshape(groups, 32, 1 + zeros, 2)
        for half in (0, 1):
            numbers[:, :, first + UPPER[::4] + 8 * half] = entries[..., half].transpose(2, 0, 1)
    return codes, *numbers


def read_sparse(raw, m, k, bits):
    """One matrix's bits, with its padding. Each nibble must hold two rising positions."""
    m, k = padded(m, k)
    dense = np.zeros((m, k // 4, 4), np.uint32)
    code_bytes = 64 * k * bits // 16
    assert raw.size == m // 64 * (code_bytes + 8 * k)
    for first, panel in zip(range(0, m, 64), np.split(raw, m // 64) if m else [], strict=True):
        units, records = panel[:code_bytes].reshape(-1, 256 * bits), panel[code_bytes:]
        for index, (unit, record) in enumerate(zip(units, records.reshape(-1, 512), strict=True)):
            nibbles = _nibbles(record, bits)
            positions = np.stack([nibbles % 4, nibbles // 4], axis=-1)
            assert (positions[..., 0] < positions[..., 1]).all()
            fours = dense[first : first + 64, 16 * index : 16 * index + 16]
            np.put_along_axis(fours, positions, _unit(unit, bits, 32 // bits).reshape(64, 16, 2), 2)
    return dense.reshape(m, k)
