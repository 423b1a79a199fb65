"""SQLite overwrites deleted rows in its main file, but its write-ahead log keeps them until it is truncated."""

from django.db import connection

from coding.errors import Retry


def truncate_log() -> None:
    """Empty the write-ahead log, or raise `Retry` if it is in use.

    Waiting for readers holds the write lock, so this waits only briefly: a backup may read for a long time.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        (usual_timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout=300")
        try:
            busy, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual_timeout}")
    if busy:
        raise Retry("The database's log is in use, and still holds erased rows. A running worker will clear it.")
