"""What one row of a code file does to its image."""

from dataclasses import dataclass
from uuid import UUID, uuid4

from coding.ingest.code_files import CodeRow
from coding.ingest.labels import label_key, why_it_has_no_code
from coding.ledger.recording import append, regions_as_known
from coding.models import (
    AppliedRow,
    Batch,
    Decision,
    DecisionKind,
    How,
    Image,
    Site,
    State,
    Status,
)
from coding.models.code_files import Label
from coding.privacy.patients.ids import assign_patients
from retrieval.scheme.label_meanings import takes_in


@dataclass(frozen=True)
class Refusal:
    """A row of a code file that the report lists, because it failed, was skipped or replaced a code."""

    line: int
    status: str
    reason: str
    image_id: int | None = None
    patient: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What applying one row did."""

    record: AppliedRow
    """Not saved yet, and not yet linked to its code file."""
    remark: Refusal | None


def apply_to_images(
    site: Site, batch: Batch, rows: dict[int, CodeRow], list_key: str, words: dict[str, Label]
) -> list[Outcome]:
    """Apply each row to the image with that id. `words` has the rows' labels by key. Needs `changing_references`."""
    if not rows:
        return []
    step, change, decisions, outcomes, patients = uuid4(), site.next_change(), [], [], {}
    for image in Image.objects.kept().filter(pk__in=rows).select_related("decision").order_by("id"):
        row = rows[image.pk]
        given = (("finding", row.finding), ("given_regions", row.regions))
        labels = {field: value for field, value in given if value is not None}
        record = AppliedRow(
            image=image, line=row.line, labels=labels, labels_before={f: getattr(image, f) for f in labels}
        )
        set_labels(image, labels, change)
        if row.patient:
            patients[image.pk] = row.patient
        record.label = words[label_key(row.label)] if row.label else None
        remark = give_code(record, record.label.code if record.label else row.code, batch.created_by_id, step)
        if record.owns_decision and record.decision:
            decisions.append(record.decision)
        outcomes.append(Outcome(record, remark))
    append(site, decisions)
    assign_patients(site, list_key, patients)
    return outcomes


def give_code(record: AppliedRow, code: str | None, admin_id: int | None, step: UUID) -> Refusal | None:
    """Note in a row's record what its code does to its image. Returns the report's line, if there is to be one.

    If the record then owns a decision, that is new, and the caller appends it.
    """
    image = record.image
    reason = _why_not_given(record, code)
    record.is_counted, record.label_code = not reason, (code or "") if record.label else ""
    if reason:
        return Refusal(record.line, Status.SKIPPED, reason, image.pk)
    if not code:
        return None
    if code == image.code:
        record.decision = image.decision if image.decision and image.decision.how == How.IMPORT else None
        return None
    record.owns_decision, record.decision = (
        True,
        Decision(
            image=image,
            reader_id=admin_id,
            kind=DecisionKind.CODE,
            code=code,
            state=State.CODED,
            how=How.IMPORT,
            step=step,
        ),
    )
    if image.code:
        return Refusal(record.line, Status.REPLACED, f"{image.code} was replaced by {code}", image.pk)
    return None


def _why_not_given(record: AppliedRow, code: str | None) -> str:
    image = record.image
    if not code:
        return why_it_has_no_code(record.label) if record.label else ""
    if code == image.code:
        return ""
    if image.decision and image.decision.how != How.IMPORT and image.state != State.AUTOMATIC:
        standing = image.code or f"it is now: {image.get_state_display().lower()}"
        return f"a reader has decided on image {image.pk} ({standing}), and that stands"
    if record.label and image.code and takes_in(code, image.code):
        return f"image {image.pk} keeps {image.code}, which agrees with the label and says more"
    return ""


def set_labels(image: Image, labels: dict[str, str], change: int) -> None:
    if new := {field: value for field, value in labels.items() if value != getattr(image, field)}:
        image.__dict__.update(new)
        Image.objects.filter(pk=image.pk).update(**new, region_bits=regions_as_known(image), change=change)
