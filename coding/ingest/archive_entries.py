"""What the readers of ZIP and tar archives share: their errors, their limits, and the form of an entry."""

import errno
import io
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Protocol

GIB = 1 << 30
MAX_MEMBER_BYTES = 4 * GIB
MAX_DIRECTORY_BYTES = 128 << 20
START_BYTES = 512
"""Enough to tell an archive from another file."""

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error, EOFError, ValueError)


class BadArchive(ValueError):
    """An archive or a member cannot be read. The message never names a member, which may be a patient's name."""


class PastLimit(BadArchive):
    """A limit was exceeded. This refuses the outermost archive, even if it happened in a nested one."""


@dataclass(frozen=True)
class Entry:
    name: str
    position: int
    size: int
    """The bytes that reading the archive will unpack for it."""
    problem: str | None = None
    is_folder: bool = False
    is_in_code_page: bool = False
    """Whether its name is stored in an unknown encoding."""


class Reader(Protocol):
    """One open archive."""

    def entries(self) -> Iterator[Entry]: ...

    def first_bytes(self, entry: Entry) -> bytes:
        """The start of the entry that was listed last."""

    def chunks(self, position: int) -> Iterator[bytes]: ...


def problem_with(name: str, size: int, is_link: bool) -> str | None:
    """Why a member of any kind of archive is not extracted, or None if it can be."""
    if re.search(r"^/|^[A-Za-z]:/|(^|/)\.\.(/|$)", name.replace("\\", "/")):
        return "its path leads out of the archive's folder"
    if is_link:
        return "it is a symbolic link, not a file"
    if size > MAX_MEMBER_BYTES:
        return f"it is too large: more than {MAX_MEMBER_BYTES // GIB} GiB unpacked"
    return None


@contextmanager
def damage_as(reason: str) -> Iterator[None]:
    """Turn the errors that a damaged archive causes into `BadArchive`. Others, such as a full disk, pass through."""
    try:
        yield
    except BadArchive:
        raise
    except (*_DAMAGE, NotImplementedError, OverflowError, RecursionError):
        raise BadArchive(reason) from None
    except OSError as error:
        if error.errno not in (None, errno.EINVAL):  # Those two are bad packed data and a seek to a bad offset.
            raise
        raise BadArchive(reason) from None


class BoundedReads(io.BufferedIOBase):
    """A file that refuses huge reads: zipfile and tarfile load names and lists whole, before we can count them."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.last_read = b""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_DIRECTORY_BYTES:
            raise PastLimit(f"the archive's list of files is larger than {MAX_DIRECTORY_BYTES >> 20} MiB; split it")
        data = self._file.read(-1 if size is None else size)
        self.last_read = data[:START_BYTES]
        return data

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def seekable(self) -> bool:
        return True
