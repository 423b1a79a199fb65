"""Write a ZIP archive as a stream of bytes, without holding it in memory or on disk."""

import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, 1 << 20), b"")


class ZipStream:
    def __init__(self) -> None:
        self._written: list[bytes] = []
        self._archive = zipfile.ZipFile(self, "w", zipfile.ZIP_DEFLATED)  # type: ignore[call-overload]

    def add(self, name: str, blocks: Iterable[bytes], *, packed: bool = False, zip64: bool = True) -> Iterator[bytes]:
        """Add a member, and yield the archive's bytes as they are written.

        Set `packed` for content that is already compressed. Without `zip64` a member must stay under 2 GiB.
        """
        self._archive.compresslevel = 0 if packed else 1
        with self._archive.open(name, "w", force_zip64=zip64) as member:
            for block in blocks:
                member.write(block)
                yield self._take()

    def finish(self) -> bytes:
        self._archive.close()
        return self._take()

    def _take(self) -> bytes:
        taken, self._written = b"".join(self._written), []
        return taken

    # `zipfile` writes to this object as it would to a file.

    def write(self, block: bytes) -> int:
        self._written.append(block)
        return len(block)

    def flush(self) -> None:
        pass
