"""A folder as storage, in which a file is either whole and on disk, or absent."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.move import file_move_safe
from django.core.files.storage import FileSystemStorage

from coding.storage.scratch import scratch_folder


class DurableStorage(FileSystemStorage):
    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name  # A job that runs twice writes the same name twice.

    def _save(self, name: str, content: "File[Any]") -> str:
        target = Path(self.path(name))
        if not target.parent.is_dir():
            target.parent.mkdir(0o700, parents=True, exist_ok=True)
            _sync(target.parent.parent)
        if hasattr(content, "temporary_file_path"):
            _move_whole(content.temporary_file_path(), target)
        else:
            with tempfile.NamedTemporaryFile(dir=scratch_folder(), delete=False) as draft:
                try:
                    content.seek(0)
                    shutil.copyfileobj(content, draft)
                    draft.flush()
                    _move_whole(draft.name, target)
                finally:
                    Path(draft.name).unlink(missing_ok=True)
        return name


def _move_whole(draft: str, target: Path) -> None:
    Path(draft).chmod(0o600)
    _sync(draft, keep_cached=target.suffix != ".scan")
    file_move_safe(draft, str(target), allow_overwrite=True)
    _sync(target.parent)


def _sync(path: str | Path, keep_cached: bool = True) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if not keep_cached and hasattr(os, "posix_fadvise"):  # A large import would push the vectors out of memory.
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    finally:
        os.close(descriptor)
