"""The stored files that the database refers to. Any other stored file is derived from these, or is an orphan."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from coding.models import Job, Source, Status
from coding.storage.scratch import scratch_file


def waiting_uploads() -> Iterator[str]:
    sources = Source.objects.filter(status=Status.WAITING, upload__gt="")
    yield from sources.order_by("upload").values_list("upload", flat=True).distinct().iterator()
    for arguments in Job.objects.filter(kind="import_release", ended=None).values_list("arguments", flat=True):
        if "result" not in arguments:
            yield arguments["upload"]


@contextmanager
def notebook(*tables: str) -> Iterator[sqlite3.Connection]:
    """A throwaway database, for lists of files that would not fit in memory."""
    with scratch_file() as path, closing(sqlite3.connect(path)) as notes:
        notes.execute("PRAGMA journal_mode=OFF")
        notes.execute("PRAGMA synchronous=OFF")
        for table in tables:
            notes.execute(f"CREATE TABLE {table} WITHOUT ROWID")
        yield notes
