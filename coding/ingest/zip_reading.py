"""Read one ZIP archive that may be damaged or hostile, in bounded memory."""

import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from coding.ingest import deflate64
from coding.ingest.archive_entries import GIB, START_BYTES, BadArchive, BoundedReads, Entry, damage_as, problem_with

# Bytes to read at once. zipfile unpacks all it has read of LZMA and bzip2, so small steps bound the memory.
_STEPS = {zipfile.ZIP_STORED: 1 << 20, zipfile.ZIP_DEFLATED: 1 << 20, zipfile.ZIP_LZMA: 4096, zipfile.ZIP_BZIP2: 64}
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNICODE_PATH = 0x7075


def starts_like_zip(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08"))


class ZipReader:
    """An entry's position is its number in the archive's list."""

    def __init__(self, file: IO[bytes]) -> None:
        with damage_as("the archive is damaged, cut short, or one part of a split archive"):
            self._archive = zipfile.ZipFile(BoundedReads(file))

    def is_document(self) -> bool:
        """Whether this is an Office or OpenDocument file. These are ZIP inside, but their pictures are not imported."""
        names = set(self._archive.namelist())
        return "[Content_Types].xml" in names or {"mimetype", "META-INF/manifest.xml"} <= names

    def entries(self) -> Iterator[Entry]:
        for position, info in enumerate(self._archive.infolist()):
            known, problem = _unicode_name(info), _problem_with(info)
            name = (known or info.filename).replace("\\", "/")
            is_folder = name.endswith("/") and not info.file_size
            yield Entry(name, position, 0 if problem else info.file_size, problem, is_folder, known is None)

    def first_bytes(self, entry: Entry) -> bytes:
        start = b""
        for chunk in self.chunks(entry.position, START_BYTES):
            if len(start := start + chunk) >= START_BYTES:
                break
        return start

    def chunks(self, position: int, wanted_at_once: int = GIB) -> Iterator[bytes]:
        """A member's bytes. Unpacking stops at the declared size, and checks the CRC there."""
        if not 0 <= position < len(self._archive.infolist()):
            raise BadArchive("the archive has changed since it was listed")
        info = self._archive.infolist()[position]
        if problem := _problem_with(info):
            raise BadArchive(problem)
        with damage_as("it is damaged in the archive: its data cannot be unpacked or fails the CRC check"):
            if info.compress_type == deflate64.METHOD:
                yield from deflate64.unpacked(self._archive, info)
                return
            step = _STEPS[info.compress_type]
            with self._archive.open(info) as member:
                member.MIN_READ_SIZE = min(step, 4096)  # type: ignore[attr-defined]
                while chunk := member.read(min(step, wanted_at_once, info.file_size + 1)):
                    yield chunk


def _unicode_name(info: zipfile.ZipInfo) -> str | None:
    """The member's name, or None if it is only stored in a code page. The archive does not say in which."""
    if info.flag_bits & _UTF8_NAME:
        return info.filename
    stored, extra = info.orig_filename.encode("cp437"), info.extra
    while len(extra) >= 4:  # Some programs add the name in UTF-8, with a checksum of the name that it stands for.
        kind, length = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH and extra[4:9] == struct.pack("<BI", 1, zlib.crc32(stored)):
            stored = extra[9 : 4 + length]
        extra = extra[4 + length :]
    with suppress(UnicodeError):  # macOS writes UTF-8 names without setting the flag for it.
        return stored.decode()
    return None


def _problem_with(info: zipfile.ZipInfo) -> str | None:
    if problem := problem_with(info.filename, info.file_size, stat.S_ISLNK(info.external_attr >> 16)):
        return problem
    if info.flag_bits & _ENCRYPTED:
        return "it is encrypted; unpack the archive with its password and import the folder"
    if info.compress_type not in (*_STEPS, deflate64.METHOD):
        return (
            f"its compression (method {info.compress_type}) is not supported; unpack the archive and import the folder"
        )
    return None
