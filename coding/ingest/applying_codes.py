"""Give images the codes, findings, regions and patients that a code file lists for them."""

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote
from uuid import uuid4

from django.core.files.storage import default_storage
from django.db import transaction

from coding.imaging.errors import NotAnImage, Unreadable
from coding.ingest.batches import new_source
from coding.ingest.code_files import BadRow, CodeRow, UnreadableCodeFile, read_code_file
from coding.ingest.name_matching import Namesakes, name_key
from coding.ingest.source_bytes import SourceFiles
from coding.jobs.queue import progress_of
from coding.models import Batch, Decision, How, Image, Job, Kind, Site, Source, State, Status
from coding.pseudonyms import patient_pseudonym
from coding.site_scheme import site_scheme
from coding.workflow.ledger import append, changing_references, regions_as_known

CHUNK = 400


@dataclass(frozen=True)
class Refusal:
    line: int
    status: str
    reason: str


def apply_code_file(job: Job, code_file: Source) -> None:
    try:
        with SourceFiles() as waiting, waiting.path_of(code_file) as path:
            rows = list(read_code_file(path, site_scheme().tree))
    except (UnreadableCodeFile, Unreadable, NotAnImage) as error:
        Source.objects.filter(pk=code_file.pk).update(status=Status.FAILED, reason=str(error))
        return
    batch, report = code_file.batch, progress_of(job)
    refusals = [Refusal(row.line, Status.FAILED, row.reason) for row in rows if isinstance(row, BadRow)]
    matched = _without_contradictions(
        _match(batch, [row for row in rows if isinstance(row, CodeRow)], refusals), refusals
    )
    applied, pairs = 0, iter(matched.items())
    while chunk := dict(itertools.islice(pairs, CHUNK)):
        applied += apply_rows(batch, chunk, refusals)
        report(applied, len(matched))
    with transaction.atomic():
        Source.objects.bulk_create(
            (
                new_source(
                    f"{code_file.name}:{r.line}",
                    kind=Source.Kind.CODE_ROW,
                    upload=code_file.upload,
                    batch=batch,
                    status=r.status,
                    reason=r.reason,
                )
                for r in sorted(refusals, key=lambda refusal: refusal.line)
            ),
            batch_size=CHUNK,
            ignore_conflicts=True,
        )
        # Like an archive, a code file that could be read appears in the report only through its contents.
        if Source.objects.filter(pk=code_file.pk).delete()[0]:
            earlier = Batch.objects.get(pk=batch.pk).counts.get("coded", 0)
            Batch.objects.filter(pk=batch.pk).update(counts={"coded": earlier + applied})
    if code_file.upload:
        default_storage.delete(code_file.upload)


def _match(batch: Batch, rows: Sequence[CodeRow], refusals: list[Refusal]) -> Iterator[tuple[int, CodeRow]]:
    """Rows mean the batch's own files; in a batch without files, any stored image."""
    sources = Source.objects.filter(kind=Source.Kind.FILE)
    own_files = sources.filter(batch=batch).exists()
    sources = sources.filter(batch=batch) if own_files else sources.exclude(status__in=[Status.FAILED, Status.SKIPPED])
    rows_of: dict[str, list[CodeRow]] = defaultdict(list)
    for row in rows:
        rows_of[name_key(row.name)].append(row)
    remaining = iter(rows_of)
    while keys := list(itertools.islice(remaining, CHUNK)):
        found: dict[str, list[Source]] = defaultdict(list)
        for source in sources.filter(name_key__in=keys):
            found[source.name_key].append(source)
        for key in keys:
            namesakes = Namesakes([_whole_name(source) for source in found[key]])
            for row in rows_of[key]:
                best = [found[key][place] for place in namesakes.best_matches(row.name)]
                outcome = _image_meant(row, best, has_namesakes=bool(found[key]))
                if isinstance(outcome, Refusal):
                    refusals.append(outcome)
                else:
                    yield outcome, row


def _whole_name(source: Source) -> str:
    """After `irma import .` a name has no folder, and a row for another folder's 1.png would fit it."""
    return posixpath.normpath(unquote(source.path)) if source.path and not source.locator else source.name


def _image_meant(row: CodeRow, best: list[Source], has_namesakes: bool) -> int | Refusal:
    images = sorted({source.image_id for source in best if source.image_id})
    failed = sum(source.status == Status.FAILED for source in best)
    if any(source.status == Status.WAITING for source in best):
        return Refusal(row.line, Status.FAILED, "its file is still being imported; send the code file again afterwards")
    if not images:
        near_miss = "a file has this name, but in another folder or with another extension"
        reason = "its file was not imported" if best else near_miss if has_namesakes else "no file has this name"
        return Refusal(row.line, Status.SKIPPED, reason)
    if len(images) + failed == 1:
        return images[0]
    # Other files' names stay out: this row would outlive their erasure.
    which = ", ".join([f"image {image_id}" for image_id in images[:5]] + [f"{failed} that failed"] * bool(failed))
    return Refusal(
        row.line, Status.FAILED, f"matches {len(images) + failed} files ({which}); give its folder or extension"
    )


def _without_contradictions(pairs: Iterator[tuple[int, CodeRow]], refusals: list[Refusal]) -> dict[int, CodeRow]:
    rows_of: dict[int, list[CodeRow]] = defaultdict(list)
    for image_id, row in pairs:
        rows_of[image_id].append(row)
    agreed = {}
    for image_id, rows in rows_of.items():
        given = {f: {getattr(row, f) for row in rows} - {None} for f in ("code", "finding", "regions", "patient")}
        if clash := next((field for field, values in given.items() if len(values) > 1), None):
            lines = ", ".join(str(row.line) for row in rows[:10])
            reason = f"lines {lines} disagree on the {clash} of image {image_id}, so none was used"
            refusals.extend(Refusal(row.line, Status.FAILED, reason) for row in rows)
        else:
            agreed[image_id] = CodeRow(
                rows[0].line, rows[0].name, **{f: min(v, default=None) for f, v in given.items()}
            )
    return agreed


def apply_rows(batch: Batch, rows: dict[int, CodeRow], refusals: list[Refusal]) -> int:
    """Apply each row to the image with that id, and return how many now stand."""
    step, decisions, applied = uuid4(), [], 0
    with changing_references() as site:
        change = site.next_change()
        for image in Image.objects.kept().filter(pk__in=rows).select_related("decision").order_by("id"):
            row = rows[image.pk]
            _set_labels(site, image, row, change)
            if row.code and row.code != image.code:
                if image.decision and image.decision.how != How.IMPORT:
                    standing = image.code or f"it is now: {image.get_state_display().lower()}"
                    reason = f"a reader has decided on image {image.pk} ({standing}), and that stands"
                    refusals.append(Refusal(row.line, Status.SKIPPED, reason))
                    continue
                decisions.append(
                    Decision(
                        image=image,
                        reader_id=batch.created_by_id,
                        kind=Kind.CODE,
                        code=row.code,
                        state=State.CODED,
                        how=How.IMPORT,
                        step=step,
                    )
                )
            applied += 1
        append(site, decisions)
    return applied


def _set_labels(site: Site, image: Image, row: CodeRow, change: int) -> None:
    given = {
        "finding": row.finding,
        "given_regions": row.regions,
        "patient": patient_pseudonym(site, row.patient) if row.patient else None,
    }
    new = {field: value for field, value in given.items() if value is not None and value != getattr(image, field)}
    if new:
        image.__dict__.update(new)
        Image.objects.filter(pk=image.pk).update(**new, region_bits=regions_as_known(image), change=change)
