"""What every command does first, so that each works on an empty data folder with no step before it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from coding.models import Site

_MIGRATION_LOCK = 0x49524D41


def open_site() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        cause = str(error).strip().splitlines()[0]
        raise ImproperlyConfigured(f"The database cannot be opened: {cause}. Check DATABASE_URL.") from None
    with _migration_lock():
        executor = MigrationExecutor(connection)
        if any(
            name not in executor.loader.disk_migrations
            for name in executor.loader.applied_migrations
            if name[0] == "coding"
        ):
            raise ImproperlyConfigured("This data was stored by a newer version of IRMA Coder. Upgrade the program.")
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        Site.current()


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
        return
    from filelock import FileLock

    with FileLock(settings.DATA_DIR / "migration.lock", mode=0o600):
        if not connection.in_atomic_block:
            with connection.cursor() as cursor:
                os.chmod(connection.settings_dict["NAME"], 0o600)  # noqa: PTH101
                cursor.execute("PRAGMA journal_mode=WAL")
        yield
