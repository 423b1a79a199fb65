"""Give images the codes, findings, regions and patients that a code file lists for them."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import uuid4

from django.db import connection
from django.db.models import F

from coding.imaging.errors import NotAnImage, Unreadable
from coding.ingest.code_files import BadRow, CodeRow, UnreadableCodeFile, read_code_file
from coding.ingest.row_matching import Matcher, Miss
from coding.ingest.source_bytes import SourceFiles, delete_unneeded_uploads
from coding.ingest.sources import new_source
from coding.jobs.queue import Progress, progress_of
from coding.ledger.recording import append, changing_references, regions_as_known
from coding.models import (
    AppliedRow,
    Batch,
    CodeFile,
    Decision,
    DecisionKind,
    How,
    Image,
    Job,
    Site,
    Source,
    State,
    Status,
)
from coding.privacy.patients.ids import assign_patients, record_listed_row
from coding.site.scheme import site_scheme

CHUNK = 400


@dataclass(frozen=True)
class Refusal:
    """A row of a code file that the report lists, because it failed, was skipped or replaced a code."""

    line: int
    status: str
    reason: str
    image_id: int | None = None
    patient: str | None = None


@dataclass(frozen=True)
class _Outcome:
    """What applying one row did."""

    record: AppliedRow
    """Not saved yet, and not yet linked to its code file."""
    remark: Refusal | None


def apply_code_files(job: Job, batch: Batch) -> None:
    """Apply the batch's waiting code files, in the order in which they came."""
    waiting = list(batch.sources.filter(kind=Source.Kind.CODE_FILE, status=Status.WAITING).order_by("id"))
    if not waiting:
        return
    matcher = Matcher(batch, waiting)
    with SourceFiles() as files:
        for source in waiting:
            try:
                with files.path_of(source) as path:
                    rows = list(read_code_file(path, site_scheme().tree))
            except (UnreadableCodeFile, Unreadable, NotAnImage) as error:
                Source.objects.filter(pk=source.pk).update(status=Status.FAILED, reason=str(error))
            else:
                _apply_code_file(source, rows, matcher, progress_of(job))


def _apply_code_file(source: Source, rows: Sequence[CodeRow | BadRow], matcher: Matcher, report: Progress) -> None:
    code_file = _record_of(source, rows)
    refusals = [Refusal(row.line, Status.FAILED, row.reason) for row in rows if isinstance(row, BadRow)]
    rows_of: dict[int, list[CodeRow]] = defaultdict(list)
    for row, meant in matcher.match(source, [r for r in rows if isinstance(r, CodeRow)], code_file.has_own_folder):
        if isinstance(meant, Miss):
            refusals.append(Refusal(row.line, meant.status, meant.reason, patient=row.patient))
        else:
            rows_of[meant].append(row)
    agreed = dict(_without_contradictions(rows_of, refusals))
    # In the order of the lines, so that the report is too.
    steps: list[tuple[int, int | Refusal]] = [(row.line, image_id) for image_id, row in agreed.items()]
    steps = sorted(steps + [(refusal.line, refusal) for refusal in refusals], key=lambda step: step[0])
    for start in range(0, len(steps), CHUNK):
        if start:
            let_other_writers_in()
        chunk = [step for _, step in steps[start : start + CHUNK]]
        with changing_references() as site:
            if not Batch.objects.filter(pk=source.batch_id, erased=False, finished=None).exists():
                return
            remarks = _apply_and_record(site, source, code_file, {i: agreed[i] for i in chunk if isinstance(i, int)})
            _add_to_report(site, source, code_file, remarks + [r for r in chunk if isinstance(r, Refusal)])
        report(start + len(chunk), len(steps))
    # Like an archive, a code file that could be read appears in the report only through its contents.
    Source.objects.filter(pk=source.pk).delete()
    delete_unneeded_uploads({source.upload})


def _record_of(source: Source, rows: Sequence[CodeRow | BadRow]) -> CodeFile:
    """The `CodeFile` record for this source. An interrupted attempt's record is reused if the rows are the same."""
    hashed = hashlib.sha256()
    for row in rows:
        hashed.update(repr(row).encode())
    records, digest = CodeFile.objects.filter(batch=source.batch, place=source.place), hashed.hexdigest()[:32]
    if same := records.filter(digest=digest).first():
        return same
    has_own_folder = not records.filter(has_own_folder=False).exists()
    return records.create(batch=source.batch, place=source.place, digest=digest, has_own_folder=has_own_folder)


def let_other_writers_in() -> None:
    """Pause between write transactions. SQLite's waiting writers are not queued: they retry every 0.1 seconds."""
    if connection.vendor == "sqlite":
        time.sleep(0.11)


def _without_contradictions(
    rows_of: dict[int, list[CodeRow]], refusals: list[Refusal]
) -> Iterator[tuple[int, CodeRow]]:
    """Merge each image's rows into one. Rows that disagree with each other are added to `refusals` instead."""
    for image_id, rows in rows_of.items():
        given = {f: {getattr(row, f) for row in rows} - {None} for f in ("code", "finding", "regions", "patient")}
        if clash := next((field for field, values in given.items() if len(values) > 1), None):
            lines = ", ".join(str(line) for line in sorted(row.line for row in rows)[:10])
            reason = f"lines {lines} disagree on the {clash} of image {image_id}, so none was used"
            refusals.extend(Refusal(row.line, Status.FAILED, reason, image_id) for row in rows)
        else:
            agreed = {field: min(values, default=None) for field, values in given.items()}
            yield image_id, CodeRow(rows[0].line, rows[0].name, **agreed)


def _apply_and_record(site: Site, source: Source, code_file: CodeFile, rows: dict[int, CodeRow]) -> list[Refusal]:
    done = set(code_file.rows.filter(image__in=rows).values_list("image", flat=True))  # Before an interruption.
    rows = {image_id: row for image_id, row in rows.items() if image_id not in done}
    outcomes = _apply(site, source.batch, rows, code_file.list_key)
    for outcome in outcomes:
        outcome.record.code_file = code_file
    AppliedRow.objects.bulk_create(outcome.record for outcome in outcomes)
    remarks = [outcome.remark for outcome in outcomes if outcome.remark]
    if outcomes:
        replaced = sum(remark.status == Status.REPLACED for remark in remarks)
        applied = len(outcomes) - len(remarks) + replaced
        CodeFile.objects.filter(pk=code_file.pk).update(
            name=source.name, applied=F("applied") + applied, replaced=F("replaced") + replaced
        )
        earlier = Batch.objects.get(pk=source.batch_id).counts.get("coded", 0)
        Batch.objects.filter(pk=source.batch_id).update(counts={"coded": earlier + applied})
    erased = rows.keys() - {outcome.record.image_id for outcome in outcomes}
    return remarks + [Refusal(rows[image_id].line, Status.SKIPPED, "its image was erased") for image_id in erased]


def _add_to_report(site: Site, source: Source, code_file: CodeFile, remarks: list[Refusal]) -> None:
    images = [remark.image_id for remark in remarks if remark.image_id]
    kept = set(Image.objects.kept().filter(pk__in=images).values_list("pk", flat=True))
    lines = {}
    for remark in sorted(remarks, key=lambda remark: remark.line):
        line = new_source(
            f"{source.name}:{remark.line}",
            kind=Source.Kind.CODE_ROW,
            path=source.path,
            upload=source.upload,
            locator=source.locator,
            batch=source.batch,
            status=remark.status,
            reason=remark.reason,
            image_id=remark.image_id if remark.image_id in kept else None,
        )
        lines[line.place] = line, remark.patient
    for place in list(source.batch.sources.filter(place__in=lines).values_list("place", flat=True)):
        del lines[place]
    Source.objects.bulk_create(line for line, _ in lines.values())
    for line, patient in lines.values():
        if patient:
            record_listed_row(site, code_file.list_key, line, patient)


def apply_rows(batch: Batch, rows: dict[int, CodeRow], refusals: list[Refusal]) -> int:
    """Apply each row to the image with that id, and return how many were applied. This cannot be undone as a file."""
    with changing_references() as site:
        outcomes = _apply(site, batch, rows, "rows")
    overruled = [o.remark for o in outcomes if o.remark and o.remark.status == Status.SKIPPED]
    refusals.extend(overruled)
    return len(outcomes) - len(overruled)


def _apply(site: Site, batch: Batch, rows: dict[int, CodeRow], list_key: str) -> list[_Outcome]:
    if not rows:
        return []
    step, change, decisions, outcomes, patients = uuid4(), site.next_change(), [], [], {}
    for image in Image.objects.kept().filter(pk__in=rows).select_related("decision").order_by("id"):
        row, remark = rows[image.pk], None
        given = (("finding", row.finding), ("given_regions", row.regions))
        labels = {field: value for field, value in given if value is not None}
        record = AppliedRow(image=image, labels=labels, labels_before={f: getattr(image, f) for f in labels})
        set_labels(image, labels, change)
        if row.patient:
            patients[image.pk] = row.patient
        if row.code == image.code:
            record.decision = image.decision if image.decision and image.decision.how == How.IMPORT else None
        elif row.code and image.decision and image.decision.how != How.IMPORT:
            standing = image.code or f"it is now: {image.get_state_display().lower()}"
            reason = f"a reader has decided on image {image.pk} ({standing}), and that stands"
            remark = Refusal(row.line, Status.SKIPPED, reason, image.pk)
        elif row.code:
            if image.code:
                remark = Refusal(row.line, Status.REPLACED, f"{image.code} was replaced by {row.code}", image.pk)
            decision = Decision(
                image=image,
                reader_id=batch.created_by_id,
                kind=DecisionKind.CODE,
                code=row.code,
                state=State.CODED,
                how=How.IMPORT,
                step=step,
            )
            decisions.append(decision)
            record.decision, record.owns_decision = decision, True
        outcomes.append(_Outcome(record, remark))
    append(site, decisions)
    assign_patients(site, list_key, patients)
    return outcomes


def set_labels(image: Image, labels: dict[str, str], change: int) -> None:
    if new := {field: value for field, value in labels.items() if value != getattr(image, field)}:
        image.__dict__.update(new)
        Image.objects.filter(pk=image.pk).update(**new, region_bits=regions_as_known(image), change=change)
