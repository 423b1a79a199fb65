"""Deflate64, which Windows Explorer uses for archives past 2 GB, and which zipfile cannot read."""

import copy
import zipfile
import zlib
from collections.abc import Iterator

import inflate64

METHOD = 9
_STEP = 1024
"""One step may unpack to 30,000 times this."""


def unpacked(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    as_stored = copy.copy(info)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del as_stored.CRC
    # inflate64 never lets go of a buffer that it was given, so it gets the same one each time.
    inflater, step, size, checksum = inflate64.Inflater(), bytearray(_STEP), 0, 0
    with archive.open(as_stored) as packed:
        while size <= info.file_size and (piece := packed.read(_STEP)):
            step[: len(piece)] = piece
            chunk = inflater.inflate(step if len(piece) == _STEP else piece)
            size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
            yield chunk
    if (size, checksum) != (info.file_size, info.CRC):
        raise zipfile.BadZipFile
