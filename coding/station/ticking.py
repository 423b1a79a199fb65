"""Give the images that a reader has ticked one code, or confirm their suggestions, in one step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from coding.errors import Refused
from coding.ledger.decisions import Choice, code_seen_by, decide_where_possible
from coding.models import Decision, DecisionKind, How, Image, State, User
from coding.station.queue_scope import for_other_readers

ONE_BY_ONE = (State.SECOND_READING, State.REVIEW)
"""A second reading and a ruling each need a look of their own, so these images cannot be ticked."""


@dataclass(frozen=True)
class Shown:
    """An image as the page showed it. The form sends this back, so that a change made meanwhile is noticed."""

    image_id: int
    state: str
    code: str = ""
    suggested: str = ""

    @classmethod
    def of(cls, reader: User, image: Image, suggested: str = "") -> "Shown":
        if image.state == State.AUTOMATIC:
            suggested = image.predicted_code
        return cls(image.pk, image.state, code_seen_by(reader, image) or "", suggested)

    @classmethod
    def parse(cls, text: str) -> "Shown":
        image_id, state, code, suggested = text.split(",")
        if not 0 < int(image_id) < 2**63:
            raise ValueError(f"{image_id} is no id.")
        return cls(int(image_id), State(state), code, suggested)

    def __str__(self) -> str:
        return f"{self.image_id},{self.state},{self.code},{self.suggested}"


@dataclass(frozen=True)
class Outcome:
    saved: list[Decision]
    unchanged: int
    """How many images had that very code already."""
    refusals: list[str]
    """Why each of the others was not saved."""


def confirm(reader: User, ticked: Sequence[Shown], step: UUID) -> Outcome:
    """Give each image the code that was suggested for it."""
    return _save(reader, [_choice(shown, shown.suggested) for shown in ticked if shown.suggested], step)


def give_code(reader: User, ticked: Sequence[Shown], code: str, step: UUID) -> Outcome:
    return _save(reader, [_choice(shown, code) for shown in ticked], step)


def mark_uncodable(reader: User, ticked: Sequence[Shown], note: str, step: UUID) -> Outcome:
    choices = [replace(_choice(shown, ""), kind=DecisionKind.UNCODABLE, note=note) for shown in ticked]
    return _save(reader, choices, step)


def _choice(shown: Shown, code: str) -> Choice:
    how = How.WORDS if shown.code else How.BULK  # A bulk decision over a reference would count as a recode.
    return Choice(shown.image_id, code, shown.code or None, how=how, suggested=shown.suggested, saw_state=shown.state)


def _save(reader: User, choices: Sequence[Choice], step: UUID) -> Outcome:
    changes = {choice.image_id: choice for choice in choices if choice.code != choice.replaces}
    images = Image.objects.filter(pk__in=list(changes))
    given_away = images.none() if reader.is_reviewer else images.filter(for_other_readers(reader), state=State.UNCODED)
    not_theirs = set(given_away.values_list("pk", flat=True))
    predictions = images.values_list("pk", "predicted_code", "predicted_from")
    for image_id, predicted, source in predictions:
        choice = changes[image_id]
        if choice.code and choice.code == choice.suggested == predicted:  # So that a mistake can be traced.
            changes[image_id] = replace(choice, adopted_from=source)
    saved, refused = decide_where_possible(reader, [changes[pk] for pk in changes if pk not in not_theirs], step)
    refused |= {pk: Refused(f"Image {pk} has been given to other readers.") for pk in not_theirs}
    refusals = [str(error) for pk, error in refused.items() if error.facts.get("current") != changes[pk].code]
    return Outcome(saved, len(choices) - len(changes) + len(refused) - len(refusals), refusals)
