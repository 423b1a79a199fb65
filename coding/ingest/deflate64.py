"""Deflate64, which Windows Explorer uses for archives past 2 GB, and which zipfile cannot read."""

import copy
import zipfile
import zlib
from collections.abc import Iterator

import inflate64

METHOD = 9
_STEP = 1024
"""Packed bytes to read at once. It is small because they may unpack to 30,000 times as much."""


def unpacked(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """The member's bytes, in pieces. Raises `BadZipFile` if their size or CRC is not as declared."""
    as_stored = copy.copy(info)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del as_stored.CRC
    # inflate64 leaks every buffer that it is given, so we reuse a single one.
    inflater, step, size, checksum = inflate64.Inflater(), bytearray(_STEP), 0, 0
    with archive.open(as_stored) as packed:
        while size <= info.file_size and (piece := packed.read(_STEP)):
            step[: len(piece)] = piece
            chunk = inflater.inflate(step if len(piece) == _STEP else piece)
            size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
            yield chunk
    if (size, checksum) != (info.file_size, info.CRC):
        raise zipfile.BadZipFile
