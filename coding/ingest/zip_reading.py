"""Read one ZIP archive that may be damaged or hostile, in bounded memory."""

import errno
import io
import lzma
import re
import stat
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from coding.ingest import deflate64
from coding.storage.scratch import scratch_folder

GIB = 1 << 30
MAX_MEMBER_BYTES = 4 * GIB
MAX_DIRECTORY_BYTES = 128 << 20

# Bytes to read at once. zipfile unpacks all it has read of LZMA and bzip2, so small steps bound the memory.
_STEPS = {zipfile.ZIP_STORED: 1 << 20, zipfile.ZIP_DEFLATED: 1 << 20, zipfile.ZIP_LZMA: 4096, zipfile.ZIP_BZIP2: 64}
START_BYTES = 132
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, NotImplementedError, OverflowError)


class BadArchive(ValueError):
    """An archive or a member cannot be read. The message never names a member, which may be a patient's name."""


class PastLimit(BadArchive):
    """A limit was exceeded. This refuses the outermost archive, even if it happened in a nested one."""


def member_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 names without setting the flag for it.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def problem_with(info: zipfile.ZipInfo) -> str | None:
    """Why this member is not extracted, or None if it can be."""
    if re.search(r"^/|^[A-Za-z]:/|(^|/)\.\.(/|$)", info.filename.replace("\\", "/")):
        return "its path leads out of the archive's folder"
    if stat.S_ISLNK(info.external_attr >> 16):
        return "it is a symbolic link, not a file"
    if info.flag_bits & _ENCRYPTED:
        return "it is encrypted; unpack the archive with its password and import the folder"
    if info.compress_type not in (*_STEPS, deflate64.METHOD):
        return (
            f"its compression (method {info.compress_type}) is not supported; unpack the archive and import the folder"
        )
    if info.file_size > MAX_MEMBER_BYTES:
        return f"it is too large: more than {MAX_MEMBER_BYTES // GIB} GiB unpacked"
    return None


def starts_like_zip(start: bytes) -> bool:
    # A DICOM file's first 128 bytes are free for any use.
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")) and start[128:132] != b"DICM"


def is_document(archive: zipfile.ZipFile) -> bool:
    """Whether this is an Office or OpenDocument file. These are ZIP inside, but their pictures are not imported."""
    names = set(archive.namelist())
    return "[Content_Types].xml" in names or {"mimetype", "META-INF/manifest.xml"} <= names


def member_at(archive: zipfile.ZipFile, position: int) -> zipfile.ZipInfo:
    if not 0 <= position < len(archive.infolist()):
        raise BadArchive("the archive has changed since it was listed")
    return archive.infolist()[position]


def first_bytes(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    start = b""
    for chunk in member_chunks(archive, info, START_BYTES):
        if len(start := start + chunk) >= START_BYTES:
            break
    return start


def member_chunks(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, wanted_at_once: int = MAX_MEMBER_BYTES
) -> Iterator[bytes]:
    """A member's bytes. Unpacking stops at the declared size, and checks the CRC there."""
    if problem := problem_with(info):
        raise BadArchive(problem)
    with _damage_as("it is damaged in the archive: its data cannot be unpacked or fails the CRC check"):
        if info.compress_type == deflate64.METHOD:
            yield from deflate64.unpacked(archive, info)
            return
        step = _STEPS[info.compress_type]
        with archive.open(info) as member:
            member.MIN_READ_SIZE = min(step, 4096)  # type: ignore[attr-defined]
            while chunk := member.read(min(step, wanted_at_once, info.file_size + 1)):
                yield chunk


@contextmanager
def _damage_as(reason: str) -> Iterator[None]:
    """Turn the errors that a damaged archive causes into `BadArchive`. Others, such as a full disk, pass through."""
    try:
        yield
    except BadArchive:
        raise
    except (*_DAMAGE, ValueError):
        raise BadArchive(reason) from None
    except OSError as error:
        if error.errno not in (None, errno.EINVAL):  # Those two are bad bzip2 data and a seek to a bad offset.
            raise
        raise BadArchive(reason) from None


class _BoundedReads(io.BufferedReader):
    """A file that refuses huge reads: zipfile loads the whole list of members before we can count them."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_DIRECTORY_BYTES:
            raise PastLimit(f"the archive's list of files is larger than {MAX_DIRECTORY_BYTES >> 20} MiB; split it")
        return super().read(size)


@contextmanager
def open_zip(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    with _BoundedReads(io.FileIO(file.fileno(), closefd=False)) as bounded:
        with _damage_as("the archive is damaged, cut short, or one part of a split archive"):
            archive = zipfile.ZipFile(bounded)
        with archive:
            yield archive


@contextmanager
def open_nested_zip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[zipfile.ZipFile]:
    with tempfile.TemporaryFile(dir=scratch_folder()) as file:
        file.writelines(member_chunks(archive, info))
        file.flush()
        with open_zip(file) as inner:
            yield inner
