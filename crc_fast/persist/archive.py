"""The file: a zip of a JSON manifest and flat .npy arrays, whose comment is a SHA-256.

Nothing is compressed, so a file cannot expand, and the checksum covers every byte before it.
"""

import hashlib
import json
import zipfile
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.lib import format as npy

from crc_fast._kernels.compiler import Array

Pools: TypeAlias = dict[str, Array]  # by type, the items of all arrays, end to end

MANIFEST = "manifest.json"
MAX_FILE, MAX_MANIFEST = 4_000_000_000, 32_000_000  # bytes
KINDS = "biufMmSU"  # of NumPy's types, those that hold no pointers
DIGITS, CHUNK = 64, 1 << 20


def check_size(what: str, size: int, most: int) -> None:
    if size > most:
        raise ValueError(
            f"{what} takes {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB. A model "
            "with fewer draws, trees or predictors is smaller."
        )


def checksum(file: BinaryIO) -> bytes:
    """Of all but the comment, at whose start it leaves the file."""
    digest, end = hashlib.sha256(), file.seek(-DIGITS, 2)
    file.seek(0)
    for start in range(0, end, CHUNK):
        digest.update(file.read(min(CHUNK, end - start)))
    return digest.hexdigest().encode()


def write(file: BinaryIO, manifest: Any, pools: Pools) -> None:
    """The members carry no date, so the same model gives the same bytes."""
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    check_size("The model's manifest", len(text), MAX_MANIFEST)
    check_size("The model", len(text) + sum(p.nbytes for p in pools.values()), MAX_FILE - CHUNK)
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.comment = bytes(DIGITS)
        zipped.writestr(zipfile.ZipInfo(MANIFEST), text)
        for name, pool in pools.items():
            with zipped.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, pool, (1, 0), allow_pickle=False)
    file.write(checksum(file))


def opened(file: BinaryIO) -> zipfile.ZipFile:
    size, zipped = file.seek(0, 2), zipfile.ZipFile(file)
    members = zipped.infolist()
    stored = all(m.compress_type == zipfile.ZIP_STORED for m in members)
    if not stored or sum(max(m.file_size, m.compress_size) for m in members) > size:
        raise ValueError("its members expand to more than the file holds")
    if not all(0 <= m.header_offset < size for m in members):
        raise ValueError("a member lies outside the file")
    return zipped


def read_manifest(zipped: zipfile.ZipFile) -> Any:
    check_size("Its manifest", zipped.getinfo(MANIFEST).file_size, MAX_MANIFEST)
    return json.loads(zipped.read(MANIFEST))


def read_pools(file: BinaryIO, zipped: zipfile.ZipFile) -> Pools:
    if checksum(file) != file.read():
        raise ValueError("its checksum does not match")
    members = [member for member in zipped.infolist() if member.filename != MANIFEST]
    return {m.filename.removesuffix(".npy"): read_pool(zipped, m) for m in members}


def read_pool(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """NumPy would allot whatever the header asks for, so the header is checked first."""
    with zipped.open(member) as stream:
        version = npy.read_magic(stream)
        (length,), _, dtype = npy.read_array_header_1_0(stream)
        exact = length * dtype.itemsize == member.file_size - stream.tell()
        if version != (1, 0) or dtype.kind not in KINDS or not dtype.itemsize or not exact:
            raise ValueError(f"{member.filename} is not a plain array of its stated size")
        stream.seek(0)
        pool = npy.read_array(stream, allow_pickle=False)
    return pool.view(np.uint8) != 0 if dtype.kind == "b" else pool
