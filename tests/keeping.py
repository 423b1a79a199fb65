"""For the tests of exports, releases and backups."""

import csv
import io
import itertools
import json
import shutil
from contextlib import nullcontext

from django.conf import settings
from django.core.files.storage import FileSystemStorage, default_storage
from django.core.management import call_command

from coding.exports.export import Export, ExportRequest
from coding.ingest.applying_codes import apply_rows
from coding.ingest.code_files import CodeRow
from coding.ledger.decisions import Choice, decide
from coding.ledger.recording import add_to_tallies
from coding.models import Batch, Image, State
from coding.releases.cutting import cut
from coding.storage import files
from tests.stored_files import StoredPath

KNEE, CHEST, HAND = "1121-120-942-700", "1123-127-500-000", "1121-110-411-700"
_numbers = itertools.count()


def quietly(*_):
    """Progress that nobody watches."""


def unwatched(title):
    return nullcontext(quietly)


def rows_only(codes, patients=(), **fields):
    """References without pixels, for what reads none."""
    batch = Batch.objects.create(origin=Batch.Origin.UPLOAD)
    images = Image.objects.bulk_create(
        Image(batch=batch, patient=patient, pixel_digest=f"{n}", scan_digest=f"{n:064x}", screened=True, **fields)
        for n, (_, patient) in zip(_numbers, itertools.zip_longest(codes, patients), strict=False)
    )
    add_to_tallies({(fields.get("demo", False), State.UNCODED, ""): len(images)})
    rows = {image.pk: CodeRow(1, "", code, None, None, None) for image, code in zip(images, codes, strict=True)}
    apply_rows(batch, rows, [])
    return list(batch.images.order_by("pk"))


def label(image, finding=None, regions=None, patient=None):
    apply_rows(image.batch, {image.pk: CodeRow(1, "", None, finding, regions, patient)}, [])
    image.refresh_from_db()


def recode(site, image, code):
    image.refresh_from_db()
    decide(site.user("reviewer"), [Choice(image.pk, code, replaces=image.code or None)])


def exported(format="csv", release=None, identified=False, demo=False, **filters):
    return b"".join(Export(ExportRequest(format, filters, release and release.pk, demo, identified), None).chunks())


def table(**order):
    return list(csv.DictReader(io.StringIO(exported(**order).decode(), newline="")))


def release_of(name="one", **typed):
    return cut(None, {"name": name, **typed}, quietly)


def irma(*arguments):
    """Runs a command in this process, and returns its exit status and its lines of JSON."""
    printed, status = io.StringIO(), 0
    try:
        call_command(*map(str, arguments), "--json", stdout=printed, stderr=io.StringIO())
    except SystemExit as stop:
        status = stop.code
    return status, [json.loads(line) for line in printed.getvalue().splitlines()]


def stored(name=""):
    """A path in the site's storage, whether that is a folder or S3."""
    return settings.DATA_DIR / "files" / name if isinstance(default_storage, FileSystemStorage) else StoredPath(name)


def become_an_empty_site():
    call_command("flush", interactive=False, verbosity=0)
    for name in list(files.names_in("")):
        default_storage.delete(name)
    if isinstance(default_storage, FileSystemStorage) and stored().exists():
        shutil.rmtree(stored())
