"""Read one tar archive, plain or packed with gzip, bzip2 or xz, that may be damaged or hostile.

A packed archive can only be read from its start. Listing it takes one pass. For extracting, what has been unpacked so
far is kept in a temporary file, so that all members together take one more pass, in whatever order they are asked for.
"""

import io
import re
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import IO, cast

from coding.imaging.other_formats import packing_of
from coding.ingest.archive_entries import START_BYTES, BadArchive, BoundedReads, Entry, damage_as, problem_with
from coding.storage.scratch import scratch_folder

_STEP = 1 << 20
_DAMAGED = "the archive is damaged or cut short"
REST = "(the rest of the archive)"


def starts_like_tar(start: bytes) -> bool:
    with suppress(tarfile.TarError, ValueError):
        return bool(tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape"))
    return False


def is_tar(file: IO[bytes]) -> bool:
    with suppress(BadArchive), damage_as(_DAMAGED):
        return starts_like_tar(_unpacked(file).read(START_BYTES))
    return False


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    start = file.read(START_BYTES)
    file.seek(0)
    packing = None if starts_like_tar(start) else packing_of(start)
    return packing.open(file) if packing else file


class TarReader:
    """An entry's position is where its header starts in the unpacked archive. Use one reader to list or to extract."""

    def __init__(self, file: IO[bytes], stack: ExitStack) -> None:
        self._stream, self._stack = _unpacked(file), stack
        self._is_packed = self._stream is not file
        self._kept: IO[bytes] | None = None
        self._listed: tuple[int, IO[bytes]] | None = None
        self._start = b""

    def entries(self) -> Iterator[Entry]:
        """The whole members of an archive that is cut short are listed, and then an entry that says so."""
        stream = BoundedReads(self._stream)
        with damage_as(_DAMAGED):
            try:
                archive = tarfile.TarFile(fileobj=stream, encoding="utf-8")
                while info := archive.next():
                    archive.members.clear()  # type: ignore[attr-defined]
                    if info.size < 0 or archive.offset <= info.offset:
                        raise BadArchive(_DAMAGED)
                    if not (problem := _problem_with(info)):
                        self._listed = info.offset, cast(IO[bytes], archive.extractfile(info))
                    is_in_code_page = bool(re.search("[\udc80-\udcff]", info.name))
                    name = info.name.removeprefix("./")
                    yield Entry(name, info.offset, info.size, problem, info.isdir(), is_in_code_page)
                # tarfile stops quietly at a header that is cut or damaged. The true end is a block of zeros.
                is_whole = stream.last_read == bytes(tarfile.BLOCKSIZE)
                while rest := stream.read(_STEP):  # A packed archive's checksum is checked at its very end.
                    is_whole = is_whole and not rest.strip(b"\0")
                    yield Entry("", -1, len(rest), is_folder=True)  # Unlisted, but it counts towards the limits.
            except (EOFError, tarfile.ReadError):
                is_whole = False
        if not is_whole:
            yield Entry(REST, -1, 0, f"{_DAMAGED} here, so files may be missing; fetch it again")

    def first_bytes(self, entry: Entry) -> bytes:
        assert self._listed
        with damage_as(_DAMAGED):
            self._start = self._listed[1].read(START_BYTES)
        return self._start

    def chunks(self, position: int) -> Iterator[bytes]:
        with damage_as(_DAMAGED):
            if self._listed and self._listed[0] == position:
                yield self._start
                member = self._listed[1]
            else:
                member = self._member_at(position)
            while chunk := member.read(_STEP):
                yield chunk

    def _member_at(self, position: int) -> IO[bytes]:
        if self._is_packed and not self._kept:
            spool = self._stack.enter_context(tempfile.TemporaryFile(dir=scratch_folder()))  # noqa: SIM115
            self._kept = cast(IO[bytes], _KeptStream(self._stream, spool))
        stream = BoundedReads(self._kept or self._stream)
        stream.seek(position)
        archive = tarfile.TarFile(fileobj=stream, encoding="utf-8")
        if not (info := archive.next()):
            raise BadArchive("the archive has changed since it was listed")
        if problem := _problem_with(info):
            raise BadArchive(problem)
        return cast(IO[bytes], archive.extractfile(info))


def _problem_with(info: tarfile.TarInfo) -> str | None:
    problem = problem_with(info.name, info.size, info.issym())
    if info.islnk():
        return problem or "it is a hard link to another file of the archive, which is imported under that name"
    return problem or (None if info.isreg() else "it is not a regular file")


class _KeptStream:
    """Makes a stream readable at any place, by keeping all that has been read from it in a file."""

    def __init__(self, stream: IO[bytes], spool: IO[bytes]) -> None:
        self._stream, self._spool, self._position = cast(io.BufferedIOBase, stream), spool, 0

    def read(self, size: int) -> bytes:
        kept = self._spool.seek(0, io.SEEK_END)
        while kept < self._position + size and (chunk := self._stream.read1(_STEP)):
            kept += self._spool.write(chunk)
        self._spool.seek(self._position)
        data = self._spool.read(size)
        self._position += len(data)
        return data

    def seek(self, position: int, whence: int = 0) -> int:
        self._position = position
        return position

    def tell(self) -> int:
        return self._position
