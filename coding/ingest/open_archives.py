"""Keep archives open between their members, because opening a large one is slow, and unpacking a tar slower still."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from coding.ingest.archive_entries import BadArchive, Reader

MOST_OPEN = 4
IDLE_SECONDS = 300
"""An unused archive is closed after this time, which frees the temporary files of what was unpacked from it."""


class OpenArchive:
    """An archive, and the archives nested in it that were used last."""

    def __init__(self) -> None:
        self.lock, self.users, self.last_used = threading.Lock(), 0, time.monotonic()
        self._levels: list[tuple[object, Reader, ExitStack]] = []

    def level(self, depth: int, key: object, open_it: Callable[[ExitStack], Reader]) -> Reader:
        """The reader at this depth. It is opened again if `key` differs from last time."""
        if depth >= len(self._levels) or self._levels[depth][0] != key:
            self.close(depth)
            with ExitStack() as stack:
                self._levels.append((key, open_it(stack), stack.pop_all()))
        return self._levels[depth][1]

    def close(self, from_depth: int = 0) -> None:
        while len(self._levels) > from_depth:
            self._levels.pop()[2].close()


_lock = threading.Lock()
_open: dict[str, OpenArchive] = {}
_timer: threading.Timer | None = None


@contextmanager
def using(name: str) -> Iterator[OpenArchive]:
    """The archive of this name, for one thread at a time."""
    with _lock:
        archive = _open[name] = _open.pop(name) if name in _open else OpenArchive()  # The last used goes last.
        archive.users += 1
    try:
        with archive.lock:
            try:
                yield archive
            except BadArchive:
                raise
            except BaseException:  # A stream that failed half-way cannot go on.
                archive.close()
                raise
    finally:
        with _lock:
            archive.users, archive.last_used = archive.users - 1, time.monotonic()
        _close_unused()


def close(name: str) -> None:
    with _lock:
        if name in _open and not _open[name].users:
            _open.pop(name).close()


def _close_unused() -> None:
    global _timer
    with _lock:
        for name, archive in list(_open.items()):
            if not archive.users and (len(_open) > MOST_OPEN or time.monotonic() - archive.last_used >= IDLE_SECONDS):
                _open.pop(name).close()
        if _open and _timer in (None, threading.current_thread()):
            _timer = threading.Timer(IDLE_SECONDS / 5, _close_unused)
            _timer.daemon = True
            _timer.start()
        elif _timer is threading.current_thread():
            _timer = None


def _forget_after_fork() -> None:
    """A forked process would otherwise share its parent's file positions and locks."""
    global _lock, _timer
    _lock, _timer = threading.Lock(), None
    _open.clear()


os.register_at_fork(after_in_child=_forget_after_fork)
