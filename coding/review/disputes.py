"""Images that wait for a reviewer: why they do, what each reader said, and the ruling."""

from dataclasses import dataclass

from django.db.models import QuerySet

from coding.errors import Conflict
from coding.ledger.decisions import Choice, decide
from coding.ledger.history import Event, event_of
from coding.ledger.recording import changing_references
from coding.models import Decision, DecisionKind, How, Image, State, User
from coding.site.scheme import SiteScheme
from retrieval.scheme import AXES

CAUSES = {
    "disagreement": "Two readers disagree",
    "undone_reading": "A second reading disagreed, and was undone",
    "question": "A reader has a question",
    "correction": "A reader would change a code that has been checked",
}


@dataclass(frozen=True)
class Dispute:
    image: Image
    cause: str
    readings: list[Event]
    """Oldest first."""

    @property
    def cause_in_words(self) -> str:
        return CAUSES[self.cause]

    @property
    def codes(self) -> list[str]:
        return [reading.code for reading in self.readings if reading.code]

    @property
    def differing_axes(self) -> list[str]:
        codes = [code.split("-") for code in self.codes]
        return [axis for place, axis in enumerate(AXES) if len({code[place] for code in codes}) > 1]


def disputed() -> QuerySet[Image]:
    related = ("decision__reader", "decision__previous__reader")
    return Image.objects.filter(state=State.REVIEW).select_related(*related)


def dispute_about(image: Image, reviewer: User, scheme: SiteScheme) -> Dispute:
    decisions: list[Decision] = []
    decision = image.decision
    while decision and decision.state != State.UNCODED:
        decisions.insert(0, decision)
        decision = decision.previous if decision.state == State.REVIEW else None
    causes: dict[str, str] = {DecisionKind.SECOND_READING: "disagreement", DecisionKind.QUESTION: "question"}
    cause = causes.get(decisions[-1].kind, "correction")
    readings = [event_of(decision, image, reviewer, scheme) for decision in decisions]
    if cause == "disagreement" and decisions[0].code == decisions[-1].code:
        cause = "undone_reading"
        undone = decisions[0].successors.filter(kind=DecisionKind.SECOND_READING).exclude(code=decisions[0].code)
        readings[1:1] = [event_of(each, image, reviewer, scheme, undone=True) for each in undone.order_by("id")]
    return Dispute(image, cause, readings)


def rule(reviewer: User, image_id: int, code: str | None, note: str = "", how: str = How.API) -> Decision:
    """Settle a dispute. Without a code, the ruling is that the image cannot be coded."""
    choice = Choice(
        image_id, code or "", kind=DecisionKind.UNCODABLE if code is None else DecisionKind.CODE, how=how, note=note
    )
    with changing_references():
        if not Image.objects.filter(pk=image_id, state=State.REVIEW).exists():
            raise Conflict(f"Image {image_id} does not wait for a ruling any more.", image=image_id)
        return decide(reviewer, [choice])[0]
