"""List and extract the files in a ZIP archive, and in the archives nested in it.

A member is only ever written to a path that the caller gives, never to the path that the archive names.
"""

import os
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from coding.ingest.paths import printable
from coding.ingest.zip_reading import (
    GIB,
    START_BYTES,
    BadArchive,
    PastLimit,
    first_bytes,
    is_document,
    member_at,
    member_chunks,
    member_name,
    open_nested_zip,
    open_zip,
    problem_with,
    starts_like_zip,
)

MAX_ARCHIVE_BYTES = 256 * GIB
MAX_MEMBERS = 500_000
MAX_DEPTH = 4
"""How deeply archives may be nested. The outermost one is level 1."""
MAX_EXPANDED_BYTES = 1024 * GIB
MAX_RATIO = 2_000
"""Unpacked size over packed size. Deflate reaches 1,032 at most, so only a ZIP bomb exceeds this."""
ANY_RATIO_BELOW = 4 * GIB


@dataclass(frozen=True)
class Member:
    name: str
    locator: list[int]
    """Its position in the archive, then in each nested archive."""
    problem: str | None = None


def is_archive(path: Path) -> bool:
    """Whether the file's content is a ZIP archive. A damaged one counts, so that `members` can say what is wrong."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if not starts_like_zip(file.read(START_BYTES)):
            return False
        try:
            with open_zip(file) as archive:
                return not is_document(archive)
        except BadArchive:
            return True


def members(archive: Path) -> Iterator[Member]:
    """The files in an archive and in those nested in it. `BadArchive` is raised before the first one, or never."""
    size = archive.stat().st_size
    if size > MAX_ARCHIVE_BYTES:
        raise BadArchive(f"the archive is larger than {MAX_ARCHIVE_BYTES // GIB} GiB; split it")
    budget = _Budget(MAX_MEMBERS, min(MAX_EXPANDED_BYTES, max(ANY_RATIO_BELOW, size * MAX_RATIO)))
    with archive.open("rb") as file, open_zip(file) as opened:
        found = list(_list_members(opened, "", [], budget))
    yield from found


def extract(archive: Path, locator: list[int], target: Path) -> None:
    """Write one member to `target`. The archive stays open for the next call, until `close_last_archive`."""
    with _last.lock:
        innermost = _last.archive_at(archive, locator[:-1])
        with target.open("wb") as output:
            try:
                output.writelines(member_chunks(innermost, member_at(innermost, locator[-1])))
            except BadArchive:
                output.truncate(0)
                raise


def close_last_archive() -> None:
    """Close the archive that `extract` keeps open, so that deleting it frees its space."""
    with _last.lock:
        _last.close()


@dataclass
class _Budget:
    """How many more members, and how many more unpacked bytes, an archive may still hold."""

    members: int
    size: int

    def spend(self, infos: list[zipfile.ZipInfo]) -> None:
        self.members -= len(infos)
        self.size -= sum(info.file_size for info in infos if not problem_with(info))
        if self.members < 0:
            raise PastLimit(f"the archive has more than {MAX_MEMBERS:,} entries; split it")
        if self.size < 0:
            raise PastLimit(
                f"the archive would unpack to more than {MAX_RATIO:,} times its size "
                f"or {MAX_EXPANDED_BYTES // GIB:,} GiB"
            )


def _list_members(archive: zipfile.ZipFile, prefix: str, above: list[int], budget: _Budget) -> Iterator[Member]:
    budget.spend(archive.infolist())
    for position, info in enumerate(archive.infolist()):
        name, locator = prefix + printable(member_name(info)), [*above, position]
        if name.endswith("/") and not info.file_size:
            continue
        try:
            if not starts_like_zip(first_bytes(archive, info)):
                yield Member(name, locator)
                continue
            with open_nested_zip(archive, info) as inner:
                if is_document(inner):
                    yield Member(name, locator)
                elif len(locator) >= MAX_DEPTH:
                    yield Member(name, locator, f"archives are nested more than {MAX_DEPTH} deep")
                else:
                    # An empty archive is listed itself, or it would be missing from the report.
                    yield from list(_list_members(inner, f"{name}/", locator, budget)) or [Member(name, locator)]
        except PastLimit:
            raise
        except BadArchive as error:
            yield Member(name, locator, str(error))


class _LastArchive:
    """Keeps the most recently used archive open, with its nested ones, because opening a large archive is slow."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._levels: list[tuple[object, zipfile.ZipFile, ExitStack]] = []

    def archive_at(self, path: Path, positions: list[int]) -> zipfile.ZipFile:
        status = path.stat()
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
        for depth, key in enumerate([identity, *positions]):
            if depth < len(self._levels) and self._levels[depth][0] == key:
                continue
            self.close(depth)
            with ExitStack() as stack:
                if depth:
                    outer = self._levels[-1][1]
                    archive = stack.enter_context(open_nested_zip(outer, member_at(outer, positions[depth - 1])))
                else:
                    archive = stack.enter_context(open_zip(stack.enter_context(path.open("rb"))))
                self._levels.append((key, archive, stack.pop_all()))
        return self._levels[len(positions)][1]

    def close(self, from_depth: int = 0) -> None:
        while len(self._levels) > from_depth:
            self._levels.pop()[2].close()

    def after_fork(self) -> None:
        """Start afresh in a forked process, which would otherwise share its parent's file position and lock."""
        self.lock = threading.Lock()
        self.close()


_last = _LastArchive()
os.register_at_fork(after_in_child=_last.after_fork)
