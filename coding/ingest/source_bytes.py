"""Get a source's bytes as a file on disk, and delete uploads that are no longer needed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import unquote_to_bytes

from django.core.files.storage import FileSystemStorage, default_storage
from django.utils import timezone

from coding.imaging.errors import NotAnImage, Unreadable
from coding.ingest import archives
from coding.models import Job, Source, Status
from coding.storage import files
from coding.storage.remote_files import open_in_parts
from coding.storage.scratch import scratch_file


class SourceFiles(ExitStack):
    """Gives each source a path on disk. Of an archive in remote storage, only the wanted members are fetched."""

    def __init__(self) -> None:
        super().__init__()
        self._fetched: dict[str, Path] = {}

    @contextmanager
    def path_of(self, source: Source) -> Iterator[Path]:
        if not source.locator:
            yield self._container(source)
            return
        with scratch_file() as member:
            try:
                self._extract(source, member)
            except archives.BadArchive as error:
                raise Unreadable(str(error)) from None
            yield member

    def _extract(self, source: Source, target: Path) -> None:
        if source.upload and not isinstance(default_storage, FileSystemStorage):
            with reporting_unreadable(source):
                archives.extract_from(source.upload, partial(open_in_parts, source.upload), source.locator, target)
        else:
            archives.extract(self._container(source), source.locator, target)

    def _container(self, source: Source) -> Path:
        with reporting_unreadable(source):
            if source.upload:
                if source.upload not in self._fetched:
                    self._fetched[source.upload] = self.enter_context(files.stored_as_path(source.upload))
                path = self._fetched[source.upload]
            else:
                path = path_on_disk(source)
            if path.exists() and not path.is_file() and not path.is_dir():
                raise NotAnImage("not a regular file")
            if path.is_dir():  # `walk` yields a folder only if it could not be listed.
                raise Unreadable("a folder that cannot be read")
            path.open("rb").close()
        return path


def path_on_disk(source: Source) -> Path:
    """Where the command found the file, or the archive that holds it."""
    return Path(os.fsdecode(unquote_to_bytes(source.path)))


@contextmanager
def reporting_unreadable(source: Source) -> Iterator[None]:
    """Turn an error in reading the user's file into `Unreadable`, so that only that file fails.

    An error in the site's own storage passes through, and the job is tried again later.
    """
    try:
        yield
    except FileNotFoundError:
        raise Unreadable("there is no such file") from None
    except OSError as error:
        if not source.path:
            raise
        raise Unreadable(unreadable_because(error)) from None


def unreadable_because(error: OSError) -> str:
    return f"the file cannot be read: {(error.strerror or type(error).__name__).lower()}"


def sweep_uploads(job: Job) -> None:
    """Delete uploads that nothing refers to. A server killed during a request leaves them, and they may hold a name."""
    long_ago = timezone.now() - timedelta(hours=1)
    for upload in files.names_in("incoming"):
        with suppress(FileNotFoundError):
            needed_by_a_job = Job.objects.filter(ended=None, arguments__upload=upload)  # A release's archive.
            if default_storage.get_modified_time(upload) < long_ago and not needed_by_a_job.exists():
                delete_unneeded_uploads({upload})


def delete_unneeded_uploads(uploads: set[str]) -> None:
    """Delete each of these uploads unless a source in it is still waiting to be imported."""
    for upload in uploads - {""}:
        if not Source.objects.filter(upload=upload, status=Status.WAITING).exists():
            archives.close(default_storage.path(upload) if isinstance(default_storage, FileSystemStorage) else upload)
            default_storage.delete(upload)
