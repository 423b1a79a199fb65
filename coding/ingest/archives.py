"""The files in folders and ZIP archives. A member is only ever written to a path that the caller gives."""

import errno
import io
import lzma
import os
import re
import stat
import struct
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from coding.ingest import deflate64
from coding.storage.scratch import scratch_folder

GIB = 1 << 30
MAX_ARCHIVE_BYTES = 256 * GIB
MAX_MEMBER_BYTES = 4 * GIB
MAX_MEMBERS = 500_000
MAX_DIRECTORY_BYTES = 128 << 20
MAX_DEPTH = 4
"""The archive itself is the first level."""
MAX_EXPANDED_BYTES = 1024 * GIB
MAX_RATIO = 2_000
"""Deflate cannot pass 1,032 to 1, even on a blank image; nesting and overlapping members can."""
ANY_RATIO_BELOW = 4 * GIB

# Bytes to read at once. zipfile unpacks all it has read of LZMA and bzip2, so small steps bound the memory.
_STEPS = {zipfile.ZIP_STORED: 1 << 20, zipfile.ZIP_DEFLATED: 1 << 20, zipfile.ZIP_LZMA: 4096, zipfile.ZIP_BZIP2: 64}
_START_BYTES = 132
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, NotImplementedError, OverflowError)


class BadArchive(ValueError):
    """The message names the cause, and never a member: its name may be a patient's."""


class _PastLimit(BadArchive):
    """Refuses the outermost archive, however deep the limit was passed."""


@dataclass(frozen=True)
class Member:
    name: str
    locator: list[int]
    """Its position in the archive, then in each nested archive."""
    problem: str | None = None


def printable(name: str | os.PathLike[str]) -> str:
    """The name as any database can store it and any terminal can show it."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", os.fspath(name))


def walk(path: Path) -> Iterator[Path]:
    """Every regular file under a folder, and every unreadable folder or broken link, so that it can be reported.

    A path that is no folder is yielded as it is.
    """
    root, followed = Path(os.path.realpath(path)), set()
    pending = [iter([path])]
    while pending:
        if (found := next(pending[-1], None)) is None:
            pending.pop()
            continue
        try:
            mode = found.stat().st_mode
            if stat.S_ISDIR(mode):
                if found is not path and found.is_symlink():
                    # A link into the tree would repeat files; one to a folder above it would take in the neighbours.
                    target = found.resolve()
                    above = root.is_relative_to(target) or found.parent.resolve().is_relative_to(target)
                    if above or target.is_relative_to(root) or target in followed:
                        continue
                    followed.add(target)
                pending.append(map(found.joinpath, sorted(os.listdir(found))))  # noqa: PTH208  Names are smaller.
                continue
        except OSError:
            mode = stat.S_IFREG
        if stat.S_ISREG(mode) or found is path:
            yield found


def is_archive(path: Path) -> bool:
    """By content. A damaged archive is one too, so that `members` can say what is wrong with it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if not _starts_like_zip(file.read(_START_BYTES)):
            return False
        try:
            with _opened(file) as archive:
                return not _is_document(archive)
        except BadArchive:
            return True


def members(archive: Path) -> Iterator[Member]:
    """The files in an archive and in those nested in it. If it is refused, that is before the first member."""
    size = archive.stat().st_size
    if size > MAX_ARCHIVE_BYTES:
        raise BadArchive(f"the archive is larger than {MAX_ARCHIVE_BYTES // GIB} GiB; split it")
    allowance = _Allowance(MAX_MEMBERS, min(MAX_EXPANDED_BYTES, max(ANY_RATIO_BELOW, size * MAX_RATIO)))
    with archive.open("rb") as file, _opened(file) as opened:
        found = list(_listed(opened, "", [], allowance))
    yield from found


def extract(archive: Path, locator: list[int], target: Path) -> None:
    """Write one member to `target`. The archive stays open for the next call, until `forget`."""
    with _last.lock:
        holder = _last.holder_of(archive, locator[:-1])
        with target.open("wb") as output:
            try:
                output.writelines(_chunks(holder, _at(holder, locator[-1])))
            except BadArchive:
                output.truncate(0)
                raise


def forget() -> None:
    """Close the archive that `extract` keeps open, so that deleting it frees its space."""
    with _last.lock:
        _last.close()


@dataclass
class _Allowance:
    members: int
    size: int

    def spend(self, infos: list[zipfile.ZipInfo]) -> None:
        self.members -= len(infos)
        self.size -= sum(info.file_size for info in infos if not _problem(info))
        if self.members < 0:
            raise _PastLimit(f"the archive has more than {MAX_MEMBERS:,} entries; split it")
        if self.size < 0:
            raise _PastLimit(
                f"the archive would unpack to more than {MAX_RATIO:,} times its size "
                f"or {MAX_EXPANDED_BYTES // GIB:,} GiB"
            )


def _listed(archive: zipfile.ZipFile, prefix: str, above: list[int], allowance: _Allowance) -> Iterator[Member]:
    allowance.spend(archive.infolist())
    for position, info in enumerate(archive.infolist()):
        name, locator = prefix + printable(_name(info)), [*above, position]
        if name.endswith("/") and not info.file_size:
            continue
        try:
            if not _starts_like_zip(_start_of(archive, info)):
                yield Member(name, locator)
                continue
            with _nested(archive, info) as inner:
                if _is_document(inner):
                    yield Member(name, locator)
                elif len(locator) >= MAX_DEPTH:
                    yield Member(name, locator, f"archives are nested more than {MAX_DEPTH} deep")
                else:
                    # An empty archive is listed itself, or it would be missing from the report.
                    yield from list(_listed(inner, f"{name}/", locator, allowance)) or [Member(name, locator)]
        except _PastLimit:
            raise
        except BadArchive as error:
            yield Member(name, locator, str(error))


def _name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 names without setting the flag for it.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _problem(info: zipfile.ZipInfo) -> str | None:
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


def _starts_like_zip(start: bytes) -> bool:
    # A DICOM file's first 128 bytes are free for any use.
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")) and start[128:132] != b"DICM"


def _is_document(archive: zipfile.ZipFile) -> bool:
    """Office and OpenDocument files are ZIP inside, and their logos are not radiographs."""
    names = set(archive.namelist())
    return "[Content_Types].xml" in names or {"mimetype", "META-INF/manifest.xml"} <= names


def _at(archive: zipfile.ZipFile, position: int) -> zipfile.ZipInfo:
    if not 0 <= position < len(archive.infolist()):
        raise BadArchive("the archive has changed since it was listed")
    return archive.infolist()[position]


def _start_of(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    start = b""
    for chunk in _chunks(archive, info, _START_BYTES):
        if len(start := start + chunk) >= _START_BYTES:
            break
    return start


def _chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo, wanted_at_once: int = MAX_MEMBER_BYTES) -> Iterator[bytes]:
    """A member's bytes. Unpacking stops at the declared size, and checks the CRC there."""
    if problem := _problem(info):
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
    """zipfile reads the whole central directory in one go, before its entries can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_DIRECTORY_BYTES:
            raise _PastLimit(f"the archive's list of files is larger than {MAX_DIRECTORY_BYTES >> 20} MiB; split it")
        return super().read(size)


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    with _BoundedReads(io.FileIO(file.fileno(), closefd=False)) as bounded:
        with _damage_as("the archive is damaged, cut short, or one part of a split archive"):
            archive = zipfile.ZipFile(bounded)
        with archive:
            yield archive


@contextmanager
def _nested(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[zipfile.ZipFile]:
    with tempfile.TemporaryFile(dir=scratch_folder()) as file:
        file.writelines(_chunks(archive, info))
        file.flush()
        with _opened(file) as inner:
            yield inner


class _LastArchive:
    """The archive last extracted from, and the chain of nested ones that led to the member."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._levels: list[tuple[object, zipfile.ZipFile, ExitStack]] = []

    def holder_of(self, path: Path, positions: list[int]) -> zipfile.ZipFile:
        status = path.stat()
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
        for depth, key in enumerate([identity, *positions]):
            if depth < len(self._levels) and self._levels[depth][0] == key:
                continue
            self.close(depth)
            with ExitStack() as stack:
                if depth:
                    outer = self._levels[-1][1]
                    archive = stack.enter_context(_nested(outer, _at(outer, positions[depth - 1])))
                else:
                    archive = stack.enter_context(_opened(stack.enter_context(path.open("rb"))))
                self._levels.append((key, archive, stack.pop_all()))
        return self._levels[len(positions)][1]

    def close(self, from_depth: int = 0) -> None:
        while len(self._levels) > from_depth:
            self._levels.pop()[2].close()

    def after_fork(self) -> None:
        """A child would share its parent's position in the file, and perhaps a lock that nobody will release."""
        self.lock = threading.Lock()
        self.close()


_last = _LastArchive()
os.register_at_fork(after_in_child=_last.after_fork)
