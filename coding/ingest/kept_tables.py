"""Keep a table whose headings are unknown, so that an admin can pick its columns, and read it once that is done."""

from collections import Counter
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from coding.ingest.code_files import BadRow, CodeRow, UnknownColumns, cell_text, opening_rows, read_code_file
from coding.ingest.code_tables import SPACES, UnreadableCodeFile, tables_in
from coding.ingest.source_bytes import SourceFiles
from coding.ledger.recording import changing_references
from coding.models import Source
from coding.models.code_files import KeptTable
from coding.site.scheme import site_scheme
from coding.storage.scratch import scratch_file

KEPT_FOR = timedelta(days=7)
LARGEST = 32 << 20
MOST_IN_A_BATCH = 10
ROWS_SHOWN, COLUMNS_SHOWN, CHARACTERS_SHOWN = 3, 100, 200


def rows_of(source: Source, files: SourceFiles) -> list[CodeRow | BadRow]:
    """The rows of a code file. If its headings are unknown, it is kept before the error is raised."""
    scheme, table = site_scheme().tree, KeptTable.objects.filter(source=source).first()
    if table and table.content:
        with scratch_file() as path:
            path.write_bytes(table.content)
            return list(read_code_file(path, scheme, table.columns))
    with files.path_of(source) as path:
        try:
            return list(read_code_file(path, scheme, table.columns if table else None))
        except UnknownColumns as error:
            if _keep(source, path):
                raise UnknownColumns(f"{error}; pick its columns on the batch's page, or with --columns") from None
            raise


def _keep(source: Source, path: Path) -> bool:
    if path.stat().st_size > LARGEST or KeptTable.objects.filter(source__batch=source.batch).count() >= MOST_IN_A_BATCH:
        return False
    if not (rows := first_rows(path)):
        return False
    kept = {"content": path.read_bytes(), "headings": rows[0], "sample": rows[1:], "columns": {}}
    with changing_references():
        if is_there := Source.objects.filter(pk=source.pk, batch__erased=False).exists():
            KeptTable.objects.update_or_create(source=source, defaults=kept)
    return is_there


def first_rows(path: Path) -> list[list[str]]:
    """The headings and a few rows below them. Empty unless the file is a table with two columns or more."""
    best: list[list[str]] = []
    with tables_in(path) as tables:
        for table in (table for table in tables if table.delimiter != SPACES):
            try:
                rows = [list(map(cell_text, cells)) for _, cells in opening_rows(table)]
            except UnreadableCodeFile:
                continue
            filled = [sum(map(bool, cells)) for cells in rows]
            usual = Counter(reversed(filled)).most_common(1)[0][0] if rows else 0
            # A title has fewer cells than the rows. A header may lack one, above a column of row numbers.
            start = next((n for n, count in enumerate(filled) if count >= max(2, usual - 1)), len(rows))
            if usual > 1 and start + 1 < len(rows) and (not best or len(rows[start]) > len(best[0])):
                best = rows[start : start + 1 + ROWS_SHOWN]
    return [[cell[:CHARACTERS_SHOWN] for cell in cells[:COLUMNS_SHOWN]] for cells in best]


def forget_old_tables() -> None:
    old = KeptTable.objects.filter(created__lt=timezone.now() - KEPT_FOR, source__batch__finished__isnull=False)
    if old.exists():  # Deleting nothing would still take the write lock.
        old.delete()
