"""Read parts of a file in S3 without downloading all of it."""

import errno
import io
from functools import lru_cache
from typing import IO, Any, cast

from django.core.files.storage import default_storage

BLOCK_BYTES = 1 << 20
_BLOCKS_KEPT = 16


def open_in_parts(name: str) -> IO[bytes]:
    """Raises FileNotFoundError if the storage has no such file."""
    with default_storage.open(name) as file:  # It is downloaded only when it is read.
        return cast(IO[bytes], io.BufferedReader(_Blocks(cast(Any, file).obj)))


class _Blocks(io.RawIOBase):
    """Fetches a block at a time and keeps the last few, so that neighbouring reads fetch each byte once."""

    def __init__(self, stored: Any) -> None:
        self._size, self._position = stored.content_length, 0

        @lru_cache(_BLOCKS_KEPT)
        def block(number: int) -> bytes:
            try:
                return stored.get(Range=f"bytes={number * BLOCK_BYTES}-{(number + 1) * BLOCK_BYTES - 1}")["Body"].read()
            except Exception as error:  # Some of boto3's errors would pass for damage in the file.
                raise ConnectionError(errno.EIO, f"the file store did not answer ({type(error).__name__})") from error

        self._block = block

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, skipped = divmod(self._position, BLOCK_BYTES)
        data = self._block(number)[skipped : skipped + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, "Invalid argument")
        self._position = position
        return position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
