"""Saving, loading and pickling packed weights."""

import copy
import io
import os
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import estoc
from operands import BF16, FP16, FP32, NUMPY, TORCH_KINDS
from weights import E4M3, INT4, INT8, MXFP4, NVFP4, SPARSE, UINT8, assert_same, assert_unpacks_to

STORED = Path(__file__).parents[1] / "data/packed-1"
HEADER = struct.Struct("<8sII14Q")

COUNT = np.arange(3 * 37).reshape(37, 3)
KEPT = (COUNT.T + 1) * (np.arange(37) * [[1], [1], [3]] % 4 < [[2], [1], [2]])
STORED_PARTS = {
    "int4": [(COUNT % 16 - 8).astype(INT8), COUNT[1:3].astype(FP16), -COUNT[3:5].astype(FP16)],
    "int8": [(2 * COUNT - 111).astype(INT8), COUNT[1:2].astype(FP32)],
    "mxfp4": [(COUNT % 16).astype(UINT8), (COUNT[:2] + 125).astype(UINT8)],
    "nvfp4": [(COUNT % 16).astype(UINT8), COUNT[1:4].astype(E4M3)],
    "sparse_2_4-16": [KEPT.astype(BF16)],
    "sparse_2_4-8": [KEPT.astype(INT8)],
}


@pytest.mark.parametrize("name", STORED_PARTS)
def test_version_1_loads_whole_and_saves_the_same(name, tmp_path):
    path = STORED / f"{name}.packed"
    packed = estoc.load_packed(path)
    assert packed.format == name.split("-")[0]
    assert_unpacks_to(packed, STORED_PARTS[name])
    packed.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_the_file_is_as_documented(tmp_path):
    packed = INT4.packed((2, 3, 130, 5))
    packed.save(tmp_path / "w")
    file = (tmp_path / "w").read_bytes()
    fields = (1, 1, 128, 1, 1, 5, 130, 2, 2, 3, 0, 0, 0, 0)
    assert HEADER.unpack_from(file) == (b"ESTOCPAK", 1, zlib.crc32(file[16:]), *fields)
    assert file[128:] == packed.data.tobytes()


def assert_equal(found, wanted, found_kind, wanted_kind):
    assert repr(found) == repr(wanted)
    assert_same(found_kind.values(found.data), wanted_kind.values(wanted.data))


@pytest.mark.parametrize("form", [INT4, MXFP4, NVFP4, SPARSE], ids=str)
def test_round_trips(kind, form, tmp_path):
    whole = form.packed((3, 2, 70, 9), kind)
    for packed in (whole, whole[::2].T, whole[1][0], whole[:0], form.packed((0, 3), kind)):
        packed.save(tmp_path / "w")
        assert_equal(estoc.load_packed(tmp_path / "w"), packed, NUMPY, kind)
        for other in TORCH_KINDS:
            assert_equal(estoc.load_packed(str(tmp_path / "w"), other.device), packed, other, kind)
        assert_equal(pickle.loads(pickle.dumps(packed)), packed, kind, kind)
        assert_equal(copy.deepcopy(packed), packed, kind, kind)
    assert os.listdir(tmp_path) == ["w"]


@pytest.mark.parametrize("own_kind", TORCH_KINDS, ids=str)
def test_torch_save(own_kind):
    packed, file = NVFP4.packed((70, 9), own_kind), io.BytesIO()
    torch.save({"w": estoc.scaled(packed, 0.5)}, file)
    file.seek(0)
    with torch.serialization.safe_globals([estoc.Packed, estoc.Scaled]):
        found = torch.load(file, map_location="cpu")["w"]
    assert found.scale == 0.5
    assert_equal(found.q, packed, TORCH_KINDS[0], own_kind)


GOOD = (STORED / "int4.packed").read_bytes()


def with_field(index, value):
    """Its checksum is right, so only the header's own checks can find the fault."""
    file = bytearray(GOOD)
    struct.pack_into("<Q", file, 16 + 8 * index, value)
    struct.pack_into("<I", file, 12, zlib.crc32(file[16:]))
    return bytes(file)


BAD_FILES = {
    "is truncated: it has 0 bytes": b"",
    "is truncated: it has 100 bytes": GOOD[:100],
    f"is truncated: it has {len(GOOD) - 1} bytes, and its header describes {len(GOOD)}": GOOD[:-1],
    f"is damaged: it has {len(GOOD) + 1} bytes": GOOD + b"0",
    "is not a file of Estoc's packed weights": b"PK\3\4" + GOOD,
    "has format version 2; this Estoc reads only up to 1": GOOD[:8] + b"\2" + GOOD[9:],
    "its format version is 0": GOOD[:8] + b"\0" + GOOD[9:],
    "do not give its checksum": GOOD[:-1] + b"\1",
    "is damaged in its header: the code is 0": with_field(0, 0),
    "the type is 8": with_field(1, 8),
    "a format that does not exist": with_field(2, 33),
    "the count of lines is 18446744073709551615": with_field(5, 2**64 - 1),
    "is truncated": with_field(6, 2**24),
    "the count of axes is 7": with_field(7, 7),
    "at most 2^56": with_field(7, 1)[:80] + struct.pack("<Q", 2**62) + GOOD[88:],
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files(message, tmp_path):
    (tmp_path / "w").write_bytes(BAD_FILES[message])
    with pytest.raises(estoc.Error, match=r"^load_packed: '.*/w' ") as caught:
        estoc.load_packed(tmp_path / "w")
    assert message in str(caught.value)


@given(st.integers(0, 127) | st.integers(0, len(GOOD) - 1), st.integers(1, 255))
def test_any_changed_byte_is_found(place, change):
    file = np.frombuffer(GOOD, UINT8).copy()
    file[place] ^= change
    with pytest.raises(estoc.Error):
        estoc.Packed.__new__(estoc.Packed).__setstate__((file,))


def test_paths(tmp_path):
    packed = SPARSE.packed((1, 1))
    for call, path, message in [
        (estoc.load_packed, tmp_path / "none", "cannot be read: No such file"),
        (estoc.load_packed, tmp_path, "is not a regular file"),
        (estoc.load_packed, 3, "it must be a path"),
        (packed.save, tmp_path / "none/w", "cannot be written: No such file"),
        (packed.save, tmp_path, "is not a regular file"),
    ]:
        with pytest.raises(estoc.Error, match=message):
            call(path)
    assert os.listdir(tmp_path) == []


def test_saving_replaces_the_file_and_keeps_its_link_and_mode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SPARSE.packed((1, 1)).save("w")
    os.chmod("w", 0o640)
    os.symlink("w", "link")
    with open("w", "rb") as old:
        INT4.packed((1, 1)).save("link")
        assert HEADER.unpack(old.read(128))[3] == 4
    assert estoc.load_packed("w").format == "int4"
    assert os.stat("w").st_mode & 0o777 == 0o640
