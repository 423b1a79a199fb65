"""Who decided what about an image, as far as a given person may know it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from coding.ledger.decisions import is_second_reader
from coding.ledger.freezing import is_frozen
from coding.ledger.states import is_recode
from coding.models import Decision, DecisionKind, How, Image, Site, State, User
from coding.site.scheme import SiteScheme, site_scheme
from retrieval.scheme import AXES, InvalidCode

LONGEST = 500
RULINGS_SEARCHED, RULINGS_SHOWN = 500, 12
_UNSETTLED = (State.SECOND_READING, State.REVIEW)
RECODES = Q(how=How.BULK, previous__state=State.CODED)
"""The decisions for which `is_recode` holds. A recode says nothing about how well the image was read."""


@dataclass(frozen=True)
class Event:
    """The parts of a decision that one person may see. Pages and the API get this, never the decision."""

    id: int
    at: datetime
    reader: str | None
    kind: str
    state: str
    undone: bool
    stands: bool
    withheld: bool = False
    code: str | None = None
    title: str | None = None
    words: dict[str, str] | None = None
    local: bool = False
    how: str = ""
    adopted_from: int | None = None
    suggested: str | None = None
    note: str = ""
    is_recode: bool = False

    @property
    def kind_in_words(self) -> str:
        if self.is_recode:
            return "Recoded"
        if self.kind == DecisionKind.AUTOMATIC:
            return "Coded automatically"
        if self.kind == DecisionKind.CODE:
            return "First reading" if self.state == State.SECOND_READING else "Coded"
        return "Cannot be coded" if self.kind == DecisionKind.UNCODABLE else DecisionKind(self.kind).label.capitalize()

    @property
    def how_in_words(self) -> str:
        return How(self.how).label if self.how else ""


def not_undone(decisions: QuerySet[Decision]) -> QuerySet[Decision]:
    return decisions.filter(~Exists(Decision.objects.filter(previous=OuterRef("pk"), kind=DecisionKind.UNDO)))


def judgements_of(image: Any) -> QuerySet[Decision]:
    """An image's decisions that were not undone, newest first, without those that only recode or confirm a code.

    `image` is an image, or an `OuterRef` to one.
    """
    decisions = Decision.objects.filter(image=image).exclude(kind__in=[DecisionKind.UNDO, DecisionKind.CONFIRMATION])
    return not_undone(decisions.exclude(RECODES)).order_by("-id")


def with_source_codes(decisions: QuerySet[Decision]) -> QuerySet[Decision]:
    """Add `source_code`: the code that the image in `adopted_from` had at the time."""
    then = Decision.objects.filter(image=OuterRef("adopted_from"), pk__lt=OuterRef("pk")).order_by("-pk")
    return decisions.annotate(source_code=Subquery(then.values("code")[:1]))


def is_adoption(decision: Decision, scheme: SiteScheme) -> bool:
    """Whether the code came from the image in `adopted_from`, which may only have been on screen.

    It did not if the reader typed it, or chose another part of the body from the menus.
    """
    if decision.how != How.MENUS or not decision.adopted_from_id:
        return bool(decision.adopted_from_id) and decision.how != How.WORDS
    if not hasattr(decision, "source_code"):
        decision = with_source_codes(Decision.objects.all()).get(pk=decision.pk)
    return "anatomy" in axes_kept(decision.code, getattr(decision, "source_code", ""), scheme)


def axes_kept(code: str, source_code: str, scheme: SiteScheme) -> set[str]:
    """The axes on which a code is the same as its source's, or as the other side of it."""
    if not code or not source_code:
        return set()
    rows = zip(AXES, *(each.split("-") for each in (code, source_code, scheme.tree.mirror(source_code))), strict=True)
    return {axis for axis, part, *source_parts in rows if part in source_parts}


def history_of(image: Image, user: User) -> list[Event]:
    """An image's decisions, newest first. A possible second reader gets none, since any code would sway them."""
    if is_second_reader(user, image):
        return []
    related = image.decisions.select_related("reader", "previous", "adopted_from__decision")
    decisions = list(with_source_codes(related).order_by("-id")[:LONGEST])
    undone = {decision.previous_id for decision in decisions if decision.kind == DecisionKind.UNDO}
    site = Site.current()
    may_be_read_twice = site.second_reading_share > 0 or any(d.state == State.SECOND_READING for d in decisions)

    def is_withheld(decision: Decision) -> bool:
        # An undo holds the code that it restored, which may be someone else's.
        if decision.kind == DecisionKind.REOPEN or (
            decision.reader_id == user.pk and decision.kind != DecisionKind.UNDO
        ):
            return False
        if is_frozen(image):  # An earlier automatic code would give away the answer that is being checked.
            return True
        if image.state == State.REVIEW:  # An undo would make this reader the second reader again.
            return not user.is_reviewer
        if decision.pk == image.decision_id and image.state == State.AUTOMATIC:
            return False
        if image.state in (State.UNCODED, State.AUTOMATIC) and may_be_read_twice:
            return not user.is_reviewer or decision.state in _UNSETTLED
        return False

    scheme = site_scheme(site)
    return [
        event_of(decision, image, user, scheme, undone=decision.pk in undone, withheld=is_withheld(decision))
        for decision in decisions
    ]


def event_of(
    decision: Decision, image: Image, user: User, scheme: SiteScheme, *, undone: bool = False, withheld: bool = False
) -> Event:
    facts: dict[str, Any] = {"withheld": True}
    if not withheld:
        source = decision.adopted_from if is_adoption(decision, scheme) else None
        facts = {
            **(describe_past(scheme, decision.code) if decision.code else {}),
            "how": decision.how,
            # Naming a source that awaits its second reading would give its first reading away.
            "adopted_from": source.pk if source and not is_second_reader(user, source) else None,
            "suggested": decision.suggested or None,
            "note": decision.note,
            "is_recode": is_recode(decision),
        }
    reader = decision.reader.username if decision.reader else None
    stands = decision.pk == image.decision_id
    return Event(decision.pk, decision.at, reader, decision.kind, decision.state, undone, stands, **facts)


def describe_past(scheme: SiteScheme, code: str) -> dict[str, Any]:
    """Put an earlier code into words. It may use a local entry that the site has removed since."""
    try:
        scheme.tree.parse(code)
    except InvalidCode:
        return {"code": code, "title": "removed since", "words": None, "local": True}
    return {key: scheme.describe(code)[key] for key in ("code", "title", "words", "local")}


def rulings_for(reader: User, limit: int = RULINGS_SHOWN, *, with_note: bool = False) -> list[Decision]:
    """Other people's rulings on images that this reader had decided or asked about, newest first.

    Only rulings that still hold are given, so their images are not erased. One holds on after a recode, and
    `ruling.image.code` is then the code to show.
    """
    rulings = Decision.objects.filter(kind=DecisionKind.RULING).exclude(how=How.BULK).order_by("-id")
    had_read = Decision.objects.filter(image=OuterRef("image"), reader=reader, pk__lt=OuterRef("pk"))
    if with_note:
        rulings = rulings.exclude(note="")
    # Only the latest are searched, so that the station opens as fast for a reader who has none.
    latest = list(rulings.values_list("pk", flat=True)[:RULINGS_SEARCHED])
    holding = Decision.objects.filter(
        Exists(had_read), pk__in=latest, pk=Subquery(judgements_of(OuterRef("image")).values("pk")[:1])
    )
    return list(holding.exclude(reader=reader).select_related("reader", "image").order_by("-id")[:limit])


def notes_for(reader: User, limit: int = 10) -> list[Decision]:
    """Those of the reader's rulings in which the reviewer wrote a note."""
    return rulings_for(reader, limit, with_note=True)


def note_on(reader: User, image: Image) -> Decision | None:
    """The decision whose note explains the image's state, if it has one. A recode's reason is in the history only.

    A second reader gets none, since a note could give the code away.
    """
    decision = image.decision
    if decision is None or is_second_reader(reader, image):
        return None
    if is_recode(decision) or (decision.kind == DecisionKind.CONFIRMATION and not decision.note):
        decision = judgements_of(image).first()
    return decision if decision and decision.note else None
