"""Change the code, or some of its characters, for a selection of references: preview it, then apply it as one step."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coding.errors import Conflict, Refused
from coding.filters import filtered
from coding.ledger.decisions import MOST_IN_ONE_STEP, Choice, decide
from coding.ledger.fixed_part import contradicts
from coding.ledger.recording import changing_references
from coding.ledger.states import RECODE
from coding.models import AuditEvent, Decision, How, Image, Tally, User
from coding.site.scheme import site_scheme
from retrieval.scheme import AXES, UNKNOWN, InvalidCode, Scheme


@dataclass(frozen=True)
class Change:
    old: str
    new: str
    image_ids: list[int]
    problem: str
    """Why `new` cannot be given, or empty."""
    in_words: list[tuple[str, str, str]]
    """Each axis that changes, with its old and new words."""


@dataclass(frozen=True)
class RecodePreview:
    pattern: str
    changes: list[Change]

    @property
    def images(self) -> int:
        return sum(len(change.image_ids) for change in self.changes)

    @property
    def problem(self) -> str:
        return next((f"{c.old} would become {c.new}. {c.problem}" for c in self.changes if c.problem), "")

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self.changes).encode()).hexdigest()


def preview_recode(selection: Mapping[str, Any], pattern: str) -> RecodePreview:
    """Preview a recode. `selection` holds image filters, and `*` in `pattern` keeps an image's own character."""
    scheme = site_scheme()
    pattern = scheme.parse(pattern, pattern=True)
    if pattern == UNKNOWN:
        raise Refused("This would change nothing. Give a whole code, or single axes as in ****-120-***-***.")
    references = filtered(Image.objects.references(), selection)
    if not selection.get("batch"):
        references = references.filter(demo=False)
    changing = [code for code in Tally.codes_in_use(demo=None) if _overlaid(code, pattern) != code]
    columns = references.filter(code__in=changing).order_by().values_list("code", "pk", "batch__fixed")
    rows = list(columns[: MOST_IN_ONE_STEP + 1])
    if len(rows) > MOST_IN_ONE_STEP:
        raise Refused(f"One step can recode at most {MOST_IN_ONE_STEP:,} images. Narrow the selection, say by batch.")
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for code, image_id, fixed in sorted(rows):
        groups[code][image_id] = fixed
    return RecodePreview(pattern, [_change(scheme.tree, code, pattern, images) for code, images in groups.items()])


def recode(
    reviewer: User, selection: Mapping[str, Any], pattern: str, fingerprint: str, note: str = ""
) -> list[Decision]:
    """Apply a recode, provided that it still does exactly what the preview with this fingerprint showed."""
    planned = preview_recode(selection, pattern)
    if planned.fingerprint != fingerprint:
        raise Conflict("The selection has changed since the preview. Nothing was recoded: look at the preview again.")
    if planned.problem or not planned.changes:
        raise Refused(planned.problem or "No reference in this selection would change.")
    choices = [Choice(i, c.new, c.old, RECODE, How.BULK, note=note) for c in planned.changes for i in c.image_ids]
    with changing_references():
        decisions = decide(reviewer, choices)
        AuditEvent.log(reviewer, "recoded", images=len(decisions), pattern=planned.pattern)
    return decisions


def _change(tree: Scheme, code: str, pattern: str, fixed_parts: Mapping[int, str]) -> Change:
    """`fixed_parts` holds the images that have this code, each with the fixed part of its batch."""
    new, image_ids = _overlaid(code, pattern), list(fixed_parts)
    try:
        tree.parse(new)
    except InvalidCode as error:
        return Change(code, new, image_ids, str(error), [])
    # Under another parent a kept character may mean something else: 942 is a knee, 542 the mediastinum.
    for axis, old_part, new_part, given in zip(AXES, *(text.split("-") for text in (code, new, pattern)), strict=True):
        for was, becomes, wanted in zip(
            tree.lineage(axis, old_part), tree.lineage(axis, new_part), given, strict=False
        ):
            if wanted == "*" and was.name != becomes.name:
                problem = f"'{was.name}' would turn into '{becomes.name}'. Give the whole {axis} axis."
                return Change(code, new, image_ids, problem, [])
    for fixed in sorted(set(fixed_parts.values())):
        if contradicts(new, fixed, code):
            problem = f"Some are in a batch that is fixed to {fixed}. An admin can change that on the batch's page."
            return Change(code, new, image_ids, problem, [])
    before, after = tree.words(code), tree.words(new)
    in_words = [(axis, before[axis], after[axis]) for axis in AXES if before[axis] != after[axis]]
    return Change(code, new, image_ids, "", in_words)


def _overlaid(code: str, pattern: str) -> str:
    return "".join(own if given == "*" else given for own, given in zip(code, pattern, strict=True))
