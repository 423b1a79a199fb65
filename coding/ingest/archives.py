"""List and extract the files in a ZIP or tar archive, and in the archives nested in it.

A member is only ever written to a path that the caller gives, never to the path that the archive names.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from coding.imaging.other_formats import packing_of
from coding.ingest import open_archives
from coding.ingest.archive_entries import GIB, START_BYTES, BadArchive, Entry, PastLimit, Reader
from coding.ingest.paths import printable
from coding.ingest.tar_reading import TarReader, is_tar, starts_like_tar
from coding.ingest.zip_reading import ZipReader, starts_like_zip
from coding.storage.scratch import scratch_folder

MAX_ARCHIVE_BYTES = 256 * GIB
MAX_MEMBERS = 500_000
MAX_DEPTH = 4
"""How deeply archives may be nested. The outermost one is level 1."""
MAX_EXPANDED_BYTES = 1024 * GIB
MAX_RATIO = 2_000
"""Unpacked size over packed size. Deflate reaches 1,032 at most, so only a ZIP bomb exceeds this."""
ANY_RATIO_BELOW = 4 * GIB
CODE_PAGE_NOTE = "the archive stores its name in a Windows code page or another encoding than UTF-8"


@dataclass(frozen=True)
class Member:
    name: str
    locator: list[int]
    """Its position in the archive, then in each nested archive."""
    problem: str | None = None
    note: str = ""


def is_archive(path: Path) -> bool:
    """Whether the file's content is an archive. A damaged one counts, so that `members` can say what is wrong."""
    if not path.is_file():
        return False
    with ExitStack() as stack:
        try:
            return _reader_of(stack.enter_context(path.open("rb")), stack) is not None
        except BadArchive:
            return True


def members(archive: Path) -> Iterator[Member]:
    """The files in an archive and in those nested in it. `BadArchive` is raised before the first one, or never."""
    size = archive.stat().st_size
    if size > MAX_ARCHIVE_BYTES:
        raise BadArchive(f"the archive is larger than {MAX_ARCHIVE_BYTES // GIB} GiB; split it")
    budget = _Budget(MAX_MEMBERS, min(MAX_EXPANDED_BYTES, max(ANY_RATIO_BELOW, size * MAX_RATIO)))
    with ExitStack() as stack:
        found = list(_list_members(_open(lambda: archive.open("rb"), stack), Member("", []), budget))
    yield from found


def extract(archive: Path, locator: list[int], target: Path) -> None:
    """Write one member to `target`. The archive stays open for the next call, until `close` or a few idle minutes."""
    status = archive.stat()
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
    extract_from(str(archive), lambda: archive.open("rb"), locator, target, version)


def extract_from(
    name: str, open_file: Callable[[], IO[bytes]], locator: list[int], target: Path, version: object = None
) -> None:
    """As `extract`, for an archive that need not be on disk. It is opened again only if `version` has changed."""
    with open_archives.using(name) as archive:
        reader = archive.level(0, version, partial(_open, open_file))
        for depth, position in enumerate(locator[:-1], 1):
            reader = archive.level(depth, position, partial(_open, partial(_copy_of, reader, position)))
        with target.open("wb") as output:
            try:
                output.writelines(reader.chunks(locator[-1]))
            except BadArchive:
                output.truncate(0)
                raise


def close(archive: Path | str) -> None:
    """Close an archive that extracting has left open, so that deleting it frees its space."""
    open_archives.close(str(archive))


def _may_be_archive(start: bytes) -> bool:
    # A DICOM file's first 128 bytes are free for any use.
    return start[128:132] != b"DICM" and bool(starts_like_zip(start) or starts_like_tar(start) or packing_of(start))


def _reader_of(file: IO[bytes], stack: ExitStack) -> Reader | None:
    """None if the file is no archive."""
    file.seek(0)
    if not _may_be_archive(start := file.read(START_BYTES)):
        return None
    if starts_like_zip(start):
        reader = ZipReader(file)
        return None if reader.is_document() else reader
    return TarReader(file, stack) if is_tar(file) else None


def _open(open_file: Callable[[], IO[bytes]], stack: ExitStack) -> Reader:
    if reader := _reader_of(stack.enter_context(open_file()), stack):
        return reader
    raise BadArchive("the archive is damaged, or has changed since it was listed")


def _copy_of(reader: Reader, position: int) -> IO[bytes]:
    """A member as a temporary file."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile(dir=scratch_folder()))
        file.writelines(reader.chunks(position))
        stack.pop_all()
    return file


@dataclass
class _Budget:
    """How many more members, and how many more unpacked bytes, an archive may still hold."""

    members: int
    size: int

    def spend(self, entry: Entry) -> None:
        self.members -= 1
        self.size -= entry.size
        if self.members < 0:
            raise PastLimit(f"the archive has more than {MAX_MEMBERS:,} entries; split it")
        if self.size < 0:
            raise PastLimit(
                f"the archive would unpack to more than {MAX_RATIO:,} times its size "
                f"or {MAX_EXPANDED_BYTES // GIB:,} GiB"
            )


def _list_members(reader: Reader, outer: Member, budget: _Budget) -> Iterator[Member]:
    for entry in reader.entries():
        budget.spend(entry)
        if entry.is_folder:
            continue
        name = f"{outer.name}/{printable(entry.name)}" if outer.locator else printable(entry.name)
        note = CODE_PAGE_NOTE if entry.is_in_code_page else outer.note
        member = Member(name, [*outer.locator, entry.position], entry.problem, note)
        try:
            is_plain = entry.problem or not _may_be_archive(reader.first_bytes(entry))
            yield from [member] if is_plain else _members_inside(reader, member, budget)
        except PastLimit:
            raise
        except BadArchive as error:
            yield replace(member, problem=str(error))


def _members_inside(reader: Reader, member: Member, budget: _Budget) -> list[Member]:
    with ExitStack() as stack:
        inner = _reader_of(stack.enter_context(_copy_of(reader, member.locator[-1])), stack)
        if inner and len(member.locator) >= MAX_DEPTH:
            raise BadArchive(f"archives are nested more than {MAX_DEPTH} deep")
        # An empty archive is listed itself, or it would be missing from the report.
        return (list(_list_members(inner, member, budget)) if inner else []) or [member]
