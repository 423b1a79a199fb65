"""Who decided what about an image, as far as a given person may know it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet

from coding.ledger.decisions import is_second_reader
from coding.models import Decision, DecisionKind, How, Image, Site, State, User
from coding.site.scheme import SiteScheme, site_scheme
from retrieval.scheme import InvalidCode

LONGEST = 500
RULINGS_SEARCHED, RULINGS_SHOWN = 500, 12
_UNSETTLED = (State.SECOND_READING, State.REVIEW)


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

    @property
    def kind_in_words(self) -> str:
        if self.kind == DecisionKind.CODE:
            return "First reading" if self.state == State.SECOND_READING else "Coded"
        return "Cannot be coded" if self.kind == DecisionKind.UNCODABLE else DecisionKind(self.kind).label.capitalize()

    @property
    def how_in_words(self) -> str:
        return How(self.how).label if self.how else ""


def not_undone(decisions: QuerySet[Decision]) -> QuerySet[Decision]:
    return decisions.filter(~Exists(Decision.objects.filter(previous=OuterRef("pk"), kind=DecisionKind.UNDO)))


def history_of(image: Image, user: User) -> list[Event]:
    """An image's decisions, newest first. A possible second reader gets none, since any code would sway them."""
    if is_second_reader(user, image):
        return []
    decisions = list(image.decisions.select_related("reader", "adopted_from__decision").order_by("-id")[:LONGEST])
    undone = {decision.previous_id for decision in decisions if decision.kind == DecisionKind.UNDO}
    site = Site.current()
    may_be_read_twice = site.second_reading_share > 0 or any(d.state == State.SECOND_READING for d in decisions)

    def is_withheld(decision: Decision) -> bool:
        # An undo holds the code that it restored, which may be someone else's.
        if decision.kind == DecisionKind.REOPEN or (
            decision.reader_id == user.pk and decision.kind != DecisionKind.UNDO
        ):
            return False
        if image.state == State.REVIEW:  # An undo would make this reader the second reader again.
            return not user.is_reviewer
        if image.state == State.UNCODED and may_be_read_twice:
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
        source = decision.adopted_from
        facts = {
            **(describe_past(scheme, decision.code) if decision.code else {}),
            "how": decision.how,
            # Naming a source that awaits its second reading would give its first reading away.
            "adopted_from": source.pk if source and not is_second_reader(user, source) else None,
            "suggested": decision.suggested or None,
            "note": decision.note,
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

    Only rulings that still stand are given, so their codes are valid and their images are not erased.
    """
    rulings = Decision.objects.filter(kind=DecisionKind.RULING).order_by("-id")
    had_read = Decision.objects.filter(image=OuterRef("image"), reader=reader, pk__lt=OuterRef("pk"))
    if with_note:
        rulings = rulings.exclude(note="")
    # Only the latest are searched, so that the station opens as fast for a reader who has none.
    latest = list(rulings.values_list("pk", flat=True)[:RULINGS_SEARCHED])
    standing = Decision.objects.filter(Exists(had_read), pk__in=latest, image__decision=F("pk")).exclude(reader=reader)
    return list(standing.select_related("reader", "image").order_by("-id")[:limit])


def notes_for(reader: User, limit: int = 10) -> list[Decision]:
    """Those of the reader's rulings in which the reviewer wrote a note."""
    return rulings_for(reader, limit, with_note=True)


def note_on(reader: User, image: Image) -> Decision | None:
    """The standing decision, if it has a note. A second reader gets none, since a note could give the code away."""
    standing = image.decision
    return standing if standing and standing.note and not is_second_reader(reader, image) else None
