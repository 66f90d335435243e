"""What the reference BLAS promises, and netlib's programs do not test."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shim import SHIM


def call(name, *arguments):
    """Passes each argument by reference. Scalars are NumPy's, and None is a null pointer."""

    def reference(argument):
        if isinstance(argument, int):
            return ctypes.byref(ctypes.c_int(argument))
        if isinstance(argument, str):
            return argument.encode()
        return None if argument is None else np.asarray(argument).ctypes.data_as(ctypes.c_void_p)

    getattr(ctypes.CDLL(SHIM), name + "_")(*map(reference, arguments))


def whole_numbers(dtype=np.float64):
    values = np.arange(9.0).reshape(3, 3)
    return np.asfortranarray(values + 1j * values.T if dtype == np.complex64 else values, dtype)


ZERO, ONE, TWO = np.float64(0), np.float64(1), np.float64(2)


def test_a_zero_alpha_reads_neither_a_nor_b():
    c = whole_numbers()
    call("dgemm", "n", "t", 3, 3, 3, ZERO, None, 3, None, 3, TWO, c, 3)
    call("dsymm", "l", "u", 3, 3, ZERO, None, 3, None, 3, TWO, c, 3)
    call("dsyr2k", "l", "n", 3, 3, ZERO, None, 3, None, 3, TWO, c, 3)
    np.testing.assert_array_equal(c, 4 * (whole_numbers() + np.tril(whole_numbers())))
    for name in ["dtrmm", "dtrsm"]:
        c[...] = np.nan
        call(name, "l", "u", "n", "n", 3, 3, ZERO, None, 3, c, 3)
        assert not c.any()


def test_a_zero_beta_does_not_read_c():
    a, c = whole_numbers(), np.full((3, 3), np.nan, order="F")
    call("dsyrk", "U", "N", 3, 3, ONE, a, 3, ZERO, c, 3)
    np.testing.assert_array_equal(c, np.where(np.tri(3, k=-1), np.nan, a @ a.T))
    call("dgemm", "N", "N", 3, 3, 3, ONE, a, 3, a, 3, ZERO, c, 3)
    np.testing.assert_array_equal(c, a @ a)


def test_complex_numbers_need_only_be_aligned_to_their_halves():
    a, c = (np.zeros(19, np.float32)[1:].view(np.complex64).reshape(3, 3).T for _ in range(2))
    a[...] = c[...] = whole_numbers(np.complex64)
    call("cgemm", "N", "N", 3, 3, 3, np.complex64(1j), a, 3, a, 3, np.complex64(2), c, 3)
    np.testing.assert_array_equal(c, 1j * a @ a + 2 * a)


def test_an_input_may_lie_in_the_triangle_that_is_not_written():
    memory, expected = whole_numbers(), whole_numbers()
    row = memory[:1, 1:]
    expected[:2, :2] += np.tril(row.T @ row)
    call("dsyrk", "L", "T", 2, 1, ONE, row, 3, ONE, memory, 3)
    np.testing.assert_array_equal(memory, expected)


def test_trsms_b_may_lie_in_the_triangle_that_is_not_read():
    memory = np.asfortranarray([[1j, 0, 5], [2, 2, 3j], [1j, 4, 1]], np.complex64)
    # B is the corner above the diagonal, and the two elements that follow it along the row.
    wide = np.asfortranarray(np.hstack([memory, [[2, 4j]] * 3]), np.complex64)
    b = wide[:1, 2:]
    expected = wide.copy()
    expected[:1, 2:] = 2j * b @ np.linalg.inv(np.tril(memory).conj().T)
    call("ctrsm", "R", "L", "C", "N", 1, 3, np.complex64(2j), wide, 3, b, 3)
    np.testing.assert_allclose(wide, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("rows", "device", "text"),
    [(-1, "sim", "dgemm failed: argument 3 has an illegal value"), (1, "none", "dgemm failed: ")],
)
def test_a_failure_that_nothing_can_report_stops_the_program(rows, device, text, monkeypatch):
    monkeypatch.setenv("ESTOC_DEVICE", device)
    script = f"""import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
from test_shim import *
call("dgemm", "N", "N", {rows}, 1, 1, ONE, ONE, 1, ONE, 1, ONE, np.ones(1), 1)"""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.returncode != 0
    assert text in done.stderr
