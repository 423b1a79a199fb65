"""A site's own entries, synonyms and guidance: adding them to the tree, and taking them out again."""

import re
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Substr

from coding.errors import Conflict, Refused
from coding.ledger import stored_predictions
from coding.ledger.recording import changing_references
from coding.models import (
    AuditEvent,
    Batch,
    Decision,
    Image,
    LocalTerm,
    ReleasedImage,
    Site,
    State,
    Suspect,
    Tally,
    User,
)
from retrieval.scheme import AXES, WIDTHS, official_scheme

LONGEST_TEXT = {LocalTerm.Kind.ENTRY: 100, LocalTerm.Kind.SYNONYM: 100, LocalTerm.Kind.GUIDANCE: 500}
REMOVED = "own code removed"


def add_term(admin: User | None, kind: str, axis: str, path: str, text: str) -> LocalTerm:
    """`path` is the new entry's own (`94a`), or that of the entry which a synonym or guidance is for.

    Adding the same term again changes nothing.
    """
    if kind not in LocalTerm.Kind.values:
        raise Refused(f"The kind must be one of: {', '.join(LocalTerm.Kind.values)}.")
    path, text, longest = _checked_path(axis, path), " ".join(text.split()), LONGEST_TEXT[LocalTerm.Kind(kind)]
    if not 0 < len(text) <= longest or re.search("[\0-\x1f\ud800-\udfff]", text):
        raise Refused(f"The text of this {kind} must be 1 to {longest} printable characters.")
    with changing_references() as site:
        if same := LocalTerm.objects.filter(kind=kind, axis=axis, path=path, text=text).first():
            return same
        if kind == LocalTerm.Kind.ENTRY:
            _check_place(axis, path, text)
        elif _name_of(axis, path) is None:
            raise Refused(f"The {axis} axis has no entry '{path}'.")
        term = LocalTerm.objects.create(kind=kind, axis=axis, path=path, text=text)
        _record_change(site, admin, "own code added", term)
    return term


def remove_term(admin: User | None, term: LocalTerm) -> None:
    """An entry takes its synonyms and guidance with it."""
    with changing_references() as site:
        if not LocalTerm.objects.filter(pk=term.pk).exists():
            return
        if term.kind == LocalTerm.Kind.ENTRY:
            if use := _use_of(term.axis, term.path):
                raise Conflict(f"'{term.text}' cannot be removed: {use}.")
            LocalTerm.objects.filter(axis=term.axis, path=term.path).delete()
            # Predictions and suggestions that use the entry could no longer be put into words.
            stored_predictions.discard(_using(Image.objects.all(), "predicted_code", term.axis, term.path))
            _using(Suspect.objects.all(), "suggested", term.axis, term.path).delete()
        else:
            LocalTerm.objects.filter(pk=term.pk).delete()
        _record_change(site, admin, REMOVED, term)


def _record_change(site: Site, admin: User | None, action: str, term: LocalTerm) -> None:
    Site.write(scheme_change=site.scheme_change + 1)
    AuditEvent.log(admin, action, kind=term.kind, axis=term.axis, path=term.path, text=term.text)


def _checked_path(axis: str, typed: str) -> str:
    if axis not in AXES:
        raise Refused(f"The axis must be one of: {', '.join(AXES)}.")
    path = typed.strip().lower()
    if len(path) > WIDTHS[axis]:
        raise Refused(f"The {axis} axis is only {WIDTHS[axis]} characters deep.")
    if not re.fullmatch("[1-9a-z]+", path):
        raise Refused("An entry's characters are 1 to 9 and a to z. 0 means unspecified, and cannot be an entry.")
    return path


def _name_of(axis: str, path: str) -> str | None:
    """From the table, not the cached scheme, which must not learn what this transaction may yet roll back."""
    if official := official_scheme().entries.get((axis, path)):
        return official.name
    own = LocalTerm.objects.filter(kind=LocalTerm.Kind.ENTRY, axis=axis, path=path).first()
    return own.text if own else None


def _check_place(axis: str, path: str, name: str) -> None:
    if taken := _name_of(axis, path):
        raise Conflict(f"'{path}' on the {axis} axis is taken: it means '{taken}' here, not '{name}'.")
    if path[:-1] and _name_of(axis, path[:-1]) is None:
        raise Refused(f"The {axis} axis has no entry '{path[:-1]}' to add a child to.")
    place = {"facts__kind": LocalTerm.Kind.ENTRY.value, "facts__axis": axis}
    removals = AuditEvent.objects.filter(action=REMOVED, **place).order_by("-id").values_list("facts", flat=True)
    earlier = next((facts["text"] for facts in removals if facts["path"] == path), name)
    if earlier != name and _using(Decision.objects.all(), "code", axis, path).exists():
        raise Conflict(f"'{path}' on the {axis} axis meant '{earlier}' in earlier decisions. Take another character.")


def _use_of(axis: str, path: str) -> str | None:
    children = LocalTerm.objects.filter(kind=LocalTerm.Kind.ENTRY, axis=axis, path__startswith=path).exclude(path=path)
    pending = Decision.objects.filter(image__state__in=[State.SECOND_READING, State.REVIEW])
    uses = {
        "it has an entry below it": children,
        "references have it": _using(Tally.objects.filter(images__gt=0), "code", axis, path),
        "images were coded automatically with it": _using(
            Image.objects.filter(state=State.AUTOMATIC), "predicted_code", axis, path
        ),
        "a reading that is not yet settled has it": _using(pending, "code", axis, path),
        "a batch has it among its fixed characters": _using(Batch.objects.all(), "fixed", axis, path),
        "a release has it": _using(ReleasedImage.objects.all(), "code", axis, path),
    }
    return next((reason for reason, rows in uses.items() if rows.exists()), None)


def _using(rows: QuerySet[Any], field: str, axis: str, path: str) -> QuerySet[Any]:
    """The rows whose code in `field` goes through this entry."""
    start = 1 + sum(WIDTHS[before] + 1 for before in AXES[: AXES.index(axis)])
    return rows.alias(part=Substr(field, start, len(path))).filter(part=path)
