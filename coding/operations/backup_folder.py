"""A backup's folder: tables/, files/, their SHA256SUMS, and backup.json, whose presence marks it as complete."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from coding.jobs.queue import Progress

FORMAT = 1
LABEL, SUMS, UNFINISHED = "backup.json", "SHA256SUMS", "UNFINISHED"
TABLES, FILES = "tables", "files"


def write_privately(path: Path, blocks: Iterable[bytes]) -> str:
    """Returns the SHA-256 of what was written."""
    make_private_folder(path.parent)
    digest = hashlib.sha256()
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        for block in blocks:
            digest.update(block)
            file.write(block)
    return digest.hexdigest()


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def counting(progress: Progress, total: int) -> Callable[[int], None]:
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        done += more
        progress(done, max(done, total))

    return advance
