"""Copy a running site.

Stored files never change, so they are copied first. Then come the tables at one moment, and the few files that are new
by then. If one of those has gone meanwhile, the tables are taken again.
"""

import fcntl
import json
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from coding.errors import Conflict, Refused
from coding.jobs.queue import Progress
from coding.models import AuditEvent, Image, Site
from coding.operations import tables
from coding.operations.backup_folder import (
    FILES,
    FORMAT,
    LABEL,
    SUMS,
    TABLES,
    UNFINISHED,
    counting,
    make_private_folder,
    write_privately,
)
from coding.operations.stored_files import notebook, waiting_uploads
from coding.storage import files
from coding.storage.chunks import in_chunks
from coding.storage.zipping import blocks_of

Stage = Callable[[str], AbstractContextManager[Progress]]
"""Shows the progress of one stage under a title."""

MOST_TRIES = 10
TRIES_TO_LEAVE_OUT_ERASED = 3


def back_up(folder: Path, stage: Stage) -> dict[str, Any]:
    """Returns the backup's label. Its `damage` lists files that the site itself lacks, or holds altered."""
    with (
        _claimed(folder),
        notebook(
            "copied (name TEXT PRIMARY KEY, digest TEXT)", "named (name TEXT PRIMARY KEY, image INTEGER, digest TEXT)"
        ) as notes,
    ):
        AuditEvent.log(None, "backup")
        Site.current()  # This may create the row, which the read-only transaction below could not.
        copier = _Copier(folder, notes)
        copier.name_uploads()
        copier.name_images()
        copier.copy(stage)
        for attempt in range(1, MOST_TRIES + 1):
            notes.execute("DELETE FROM named")
            with tables.one_moment():
                purges, moment = Site.objects.get().purges, timezone.now()
                copier.name_uploads()  # At once, since workers delete an upload as soon as they have read it.
                copier.copy(stage)
                copier.name_images()
                rows, sums = _dump_tables(folder, stage)
            copier.copy(stage)
            damage = copier.damage()
            if damage is not None and (Site.current().purges == purges or attempt >= TRIES_TO_LEAVE_OUT_ERASED):
                break
        else:
            raise Conflict(
                "Files keep being deleted before they can be copied. Back up again once the erasure is over."
            )
        copier.drop_unnamed()
        label = {
            "format": FORMAT,
            "software": version("irma-coder"),
            "migration": MigrationLoader(connection).graph.leaf_nodes("coding")[0][1],
            "moment": moment.isoformat(timespec="seconds"),
            "rows": rows,
            "files": notes.execute("SELECT count(*) FROM copied").fetchone()[0],
            "damage": damage,
            "sums_sha256": write_privately(folder / SUMS, copier.sums(sums)),
        }
        write_privately(folder / UNFINISHED, [json.dumps(label, indent=2).encode()])
        os.sync()  # Once for all: three million calls of fsync would take hours.
        (folder / UNFINISHED).rename(folder / LABEL)
        os.sync()
    return label


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """The folder must be new, empty, or what an interrupted backup left."""
    if folder.resolve().is_relative_to(settings.DATA_DIR):
        raise Refused("A backup must lie outside the data folder, and best on another disk.")
    make_private_folder(folder)
    if (folder / LABEL).exists():
        raise Refused(f"{folder} holds a backup already, which is never overwritten. Name a new folder.")
    if not (folder / UNFINISHED).exists() and any(entry.name != "lost+found" for entry in folder.iterdir()):
        raise Refused(f"{folder} is not empty. Name a new or an empty folder.")
    folder.chmod(0o700)
    (folder / UNFINISHED).touch(0o600)
    with (folder / UNFINISHED).open() as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Another backup is being written to {folder}.") from None
        for left in (folder / TABLES, folder / FILES):
            if left.exists():
                shutil.rmtree(left)
        yield


def _dump_tables(folder: Path, stage: Stage) -> tuple[dict[str, int], dict[str, str]]:
    models = {model._meta.db_table: model for model in tables.models_of(apps)}
    rows, sums = {table: model._base_manager.count() for table, model in models.items()}, {}
    with stage("Copying the database") as progress:
        advance = counting(progress, sum(rows.values()))
        for table, model in models.items():
            name = f"{TABLES}/{table}.jsonl"
            sums[name] = write_privately(folder / name, tables.dump(model, advance))
    return rows, sums


class _Copier:
    """Copies stored files. `named` lists those that the database refers to, and `copied` those in the backup."""

    _LACKING = "FROM named WHERE name NOT IN (SELECT name FROM copied)"

    def __init__(self, folder: Path, notes: sqlite3.Connection) -> None:
        self.folder, self.notes = folder / FILES, notes

    def name_uploads(self) -> None:
        self.notes.executemany("INSERT OR IGNORE INTO named VALUES (?, NULL, NULL)", zip(waiting_uploads()))

    def name_images(self) -> None:
        for chunk in in_chunks(Image.objects.exclude(stem=""), "pk", "stem", "scan_digest"):
            named = (
                (files.name_of(stem, part), pk, digest if part == "scan" else None)
                for pk, stem, digest in chunk
                for part in files.PARTS
            )
            self.notes.executemany("INSERT OR IGNORE INTO named VALUES (?, ?, ?)", named)

    def copy(self, stage: Stage) -> None:
        if not (total := self.notes.execute(f"SELECT count(*) {self._LACKING}").fetchone()[0]):
            return
        with stage("Copying files") as progress:
            advance, last = counting(progress, total), ""
            next_ones = f"SELECT name {self._LACKING} AND name > ? ORDER BY name LIMIT 1000"
            while chunk := self.notes.execute(next_ones, [last]).fetchall():
                for (last,) in chunk:
                    self._copy(last)
                    advance(1)

    def _copy(self, name: str) -> None:
        try:
            with default_storage.open(name) as file:
                digest = write_privately(self.folder / name, blocks_of(file))
        except FileNotFoundError:
            (self.folder / name).unlink(missing_ok=True)
        else:
            self.notes.execute("INSERT INTO copied VALUES (?, ?)", [name, digest])

    def damage(self) -> list[str] | None:
        """The missing or altered files, or None if the site itself has deleted or replaced one during the backup."""
        found = []
        lacking = f"SELECT name, image {self._LACKING} AND (digest NOT NULL OR image IS NULL)"
        for name, image in self.notes.execute(lacking):
            if image is None:
                is_named = name in waiting_uploads()
            else:
                is_named = name == files.name_of(Image.objects.get(pk=image).stem, "scan")
            if not is_named:
                return None
            found.append(f"The stored copy of image {image} is missing." if image else f"The upload {name} is missing.")
        altered = "SELECT image FROM named JOIN copied USING (name) WHERE named.digest != copied.digest"
        return found + [f"The stored copy of image {image} is altered." for (image,) in self.notes.execute(altered)]

    def drop_unnamed(self) -> None:
        unnamed = "FROM copied WHERE name NOT IN (SELECT name FROM named)"
        for (name,) in self.notes.execute(f"SELECT name {unnamed}"):
            (self.folder / name).unlink()
        self.notes.execute(f"DELETE {unnamed}")

    def sums(self, of_tables: dict[str, str]) -> Iterator[bytes]:
        for name, digest in of_tables.items():
            yield f"{digest}  {name}\n".encode()
        for name, digest in self.notes.execute("SELECT name, digest FROM copied ORDER BY name"):
            yield f"{digest}  {FILES}/{name}\n".encode()
