"""The table of states: what each action of a reader or a reviewer does to an image.

To add a state, add a `Situation`, say in `situation_of` when an image is in it, and give it rows in `RULES`.
Every situation, role and action needs exactly one row, which a test checks.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from coding.errors import Conflict, Forbidden
from coding.models import Decision, DecisionKind, How, Image, Site, State, User
from coding.site.pseudonyms import pseudonym

RECODE = "recode"
"""A kind of choice that is recorded as a code or a ruling, so that the image stays as checked as it was."""


class Situation(Enum):
    """An image's state, with what else matters about it for the person who acts."""

    OPEN = auto()
    """It has no code: nobody has decided, it was reopened, this person found that it cannot be coded, or its code
    is only automatic.
    """
    OPEN_FOR_TWO = auto()
    """The same, but it is in the sample of images that two readers code."""
    MY_FIRST_READING = auto()
    """This person gave the first reading, and the second is still missing."""
    BLIND_READING = auto()
    """Someone else gave the first reading, and this person cannot see it."""
    BLIND_READING_AGAIN = auto()
    """The same, after a second reading that disagreed was undone. Nobody may guess until the readings agree."""
    WITH_REVIEWER = auto()
    CODED_ONCE = auto()
    """Someone else gave its code, and nobody has checked it."""
    CODED_BY_ME = auto()
    """The same, but this person gave it."""
    FOUND_UNCODABLE = auto()
    """Someone else found that it cannot be coded, and nobody has checked that."""
    FOUND_UNCODABLE_FOR_TWO = auto()
    """The same, but it is in the sample of images that two readers code."""
    CHECKED = auto()
    """Two readers agreed on its code, or a reviewer ruled on it or confirmed it."""
    RULED_UNCODABLE = auto()
    """A reviewer ruled that it cannot be coded."""


class Action(Enum):
    SAME_CODE = auto()
    """Give the code that the image has, or that its first reader gave."""
    NEW_CODE = auto()
    CANNOT_CODE = auto()
    ASK = auto()
    """Send the image to a reviewer with a question."""
    REOPEN = auto()
    CONFIRM = auto()
    """Confirm the code that the image has."""
    CONFIRM_OTHER = auto()
    """Confirm a code that the image does not have."""
    RECODE = auto()
    """Change its code together with others', because a convention has changed."""


class Role(Enum):
    READER = auto()
    REVIEWER = auto()


class Refusal(Enum):
    REVIEWERS_ONLY = "Only a reviewer can reopen, confirm or recode."
    NO_REFERENCE = "Image {image} has no code that could be recoded."
    NOT_ITS_CODE = "Only the code that an image has can be confirmed."
    WITH_REVIEWER = "Image {image} is with a reviewer."
    CHECKED_ALREADY = "Image {image} has been checked already."


Outcome = tuple[DecisionKind, State]
"""What the decision is recorded as, and the state in which it leaves the image."""


@dataclass(frozen=True)
class Rule:
    situations: Collection[Situation]
    roles: Collection[Role]
    actions: Collection[Action]
    result: Outcome | Refusal


S, A, K = Situation, Action, DecisionKind
READER, REVIEWER, ANYONE = {Role.READER}, {Role.REVIEWER}, set(Role)
ANY_CODE = {A.SAME_CODE, A.NEW_CODE}
ALWAYS = set(Situation)
BLIND = {S.BLIND_READING, S.BLIND_READING_AGAIN}
OPEN_OR_MINE = {S.OPEN, S.OPEN_FOR_TWO, S.MY_FIRST_READING, S.CODED_BY_ME}
READ_BY_ANOTHER = {S.CODED_ONCE, S.FOUND_UNCODABLE, S.FOUND_UNCODABLE_FOR_TWO}
REFERENCE = {S.CODED_ONCE, S.CODED_BY_ME, S.CHECKED}
FOR_RULING = {S.WITH_REVIEWER, S.CHECKED, S.RULED_UNCODABLE} | READ_BY_ANOTHER

# fmt: off
RULES = (
    #    The image is                          Who       Does               Recorded as, and the new state
    # A first reading, or a change to one that nobody has checked.
    Rule({S.OPEN, S.CODED_BY_ME},              ANYONE,   ANY_CODE,          (K.CODE, State.CODED)),
    Rule({S.OPEN_FOR_TWO, S.MY_FIRST_READING}, ANYONE,   ANY_CODE,          (K.CODE, State.SECOND_READING)),
    Rule(OPEN_OR_MINE,                         ANYONE,   {A.CANNOT_CODE},   (K.UNCODABLE, State.UNCODABLE)),
    Rule({S.CODED_ONCE, S.FOUND_UNCODABLE},    READER,   ANY_CODE,          (K.CODE, State.CODED)),
    Rule({S.FOUND_UNCODABLE_FOR_TWO},          READER,   ANY_CODE,          (K.CODE, State.SECOND_READING)),
    Rule(READ_BY_ANOTHER,                      READER,   {A.CANNOT_CODE},   (K.UNCODABLE, State.UNCODABLE)),

    # A second reading settles the code only if it agrees at the first try.
    Rule({S.BLIND_READING},                    ANYONE,   {A.SAME_CODE},     (K.SECOND_READING, State.CODED)),
    Rule({S.BLIND_READING_AGAIN},              ANYONE,   {A.SAME_CODE},     (K.SECOND_READING, State.REVIEW)),
    Rule(BLIND,                                ANYONE,   {A.NEW_CODE},      (K.SECOND_READING, State.REVIEW)),
    Rule(BLIND,                                ANYONE,   {A.CANNOT_CODE},   (K.SECOND_READING, State.REVIEW)),

    # One reader does not overturn two readers or a reviewer: the image goes to review.
    Rule({S.CHECKED, S.RULED_UNCODABLE},       READER,   {A.NEW_CODE},      (K.CODE, State.REVIEW)),
    Rule({S.CHECKED},                          READER,   {A.CANNOT_CODE},   (K.UNCODABLE, State.REVIEW)),
    Rule({S.CHECKED, S.RULED_UNCODABLE},       READER,   {A.SAME_CODE},     Refusal.CHECKED_ALREADY),
    Rule({S.RULED_UNCODABLE},                  READER,   {A.CANNOT_CODE},   Refusal.CHECKED_ALREADY),

    # A reviewer has the last word, also on what one other person has read. Repeating that code corrects nothing.
    Rule(FOR_RULING,                           REVIEWER, {A.NEW_CODE},      (K.RULING, State.CODED)),
    Rule(FOR_RULING - {S.CODED_ONCE},          REVIEWER, {A.SAME_CODE},     (K.RULING, State.CODED)),
    Rule({S.CODED_ONCE},                       REVIEWER, {A.SAME_CODE},     (K.CODE, State.CODED)),
    Rule(FOR_RULING,                           REVIEWER, {A.CANNOT_CODE},   (K.RULING, State.UNCODABLE)),
    Rule({S.WITH_REVIEWER},                    READER,   ANY_CODE,          Refusal.WITH_REVIEWER),
    Rule({S.WITH_REVIEWER},                    READER,   {A.CANNOT_CODE},   Refusal.WITH_REVIEWER),

    # Questions.
    Rule(ALWAYS - {S.WITH_REVIEWER},           ANYONE,   {A.ASK},           (K.QUESTION, State.REVIEW)),
    Rule({S.WITH_REVIEWER},                    REVIEWER, {A.ASK},           (K.QUESTION, State.REVIEW)),
    Rule({S.WITH_REVIEWER},                    READER,   {A.ASK},           Refusal.WITH_REVIEWER),

    # Reopening and confirming.
    Rule(ALWAYS,                               REVIEWER, {A.REOPEN},        (K.REOPEN, State.UNCODED)),
    Rule(ALWAYS,                               REVIEWER, {A.CONFIRM},       (K.CONFIRMATION, State.CODED)),
    Rule(ALWAYS,                               REVIEWER, {A.CONFIRM_OTHER}, Refusal.NOT_ITS_CODE),
    Rule(ALWAYS,                               READER,   {A.REOPEN},        Refusal.REVIEWERS_ONLY),
    Rule(ALWAYS,                               READER,   {A.CONFIRM},       Refusal.REVIEWERS_ONLY),
    Rule(ALWAYS,                               READER,   {A.CONFIRM_OTHER}, Refusal.REVIEWERS_ONLY),

    # Recoding.
    Rule(REFERENCE - {S.CHECKED},              REVIEWER, {A.RECODE},        (K.CODE, State.CODED)),
    Rule({S.CHECKED},                          REVIEWER, {A.RECODE},        (K.RULING, State.CODED)),
    Rule(ALWAYS - REFERENCE,                   REVIEWER, {A.RECODE},        Refusal.NO_REFERENCE),
    Rule(ALWAYS,                               READER,   {A.RECODE},        Refusal.REVIEWERS_ONLY),
)
# fmt: on

TABLE = {
    (s, role, a): rule.result for rule in RULES for s in rule.situations for role in rule.roles for a in rule.actions
}
_CHECKS = (K.SECOND_READING, K.RULING, K.CONFIRMATION)
_BY_KIND: dict[str, Action] = {K.UNCODABLE: A.CANNOT_CODE, K.QUESTION: A.ASK, K.REOPEN: A.REOPEN, RECODE: A.RECODE}


def outcome(site: Site, person: User, image: Image, kind: str, code: str) -> Outcome:
    """Look a choice up in the table, and raise an error if it is refused."""
    role = Role.REVIEWER if person.is_reviewer else Role.READER
    result = TABLE[situation_of(site, person, image), role, action_of(image, kind, code)]
    if isinstance(result, Refusal):
        raise _error(result, image, code)
    return result


def situation_of(site: Site, person: User, image: Image) -> Situation:
    standing = image.decision
    checked = standing is not None and standing.kind in _CHECKS
    match image.state:
        case State.REVIEW:
            return S.WITH_REVIEWER
        case State.SECOND_READING if standing and standing.reader_id != person.pk:
            earlier = Decision.objects.filter(previous=standing, kind=K.SECOND_READING)
            return S.BLIND_READING_AGAIN if earlier.exclude(code=standing.code).exists() else S.BLIND_READING
        case State.SECOND_READING:
            return S.MY_FIRST_READING
        case State.CODED if checked:
            return S.CHECKED
        case State.CODED:
            return S.CODED_BY_ME if _was_read_by(person, standing) else S.CODED_ONCE
        case State.UNCODABLE if checked:
            return S.RULED_UNCODABLE
        case State.UNCODABLE if not _was_read_by(person, standing):
            return S.FOUND_UNCODABLE_FOR_TWO if _is_read_twice(site, image) else S.FOUND_UNCODABLE
        case State.UNCODED | State.UNCODABLE | State.AUTOMATIC:
            return S.OPEN_FOR_TWO if _is_read_twice(site, image) else S.OPEN
    raise ValueError(f"The table of states has no situation for the state '{image.state}'.")


def action_of(image: Image, kind: str, code: str) -> Action:
    if kind == K.CONFIRMATION:
        its_code = image.predicted_code if image.state == State.AUTOMATIC else image.code
        return A.CONFIRM if code == its_code else A.CONFIRM_OTHER
    if kind == K.CODE:
        first_reading = image.decision if image.state == State.SECOND_READING else None
        return A.SAME_CODE if code == (first_reading or image).code else A.NEW_CODE
    return _BY_KIND[kind]


def is_recode(decision: Decision) -> bool:
    """Only a recode changes references in bulk."""
    return decision.how == How.BULK and decision.previous is not None and decision.previous.state == State.CODED


def _was_read_by(person: User, decision: Decision | None) -> bool:
    while decision and decision.reader_id == person.pk and is_recode(decision):
        decision = decision.previous
    return decision is not None and decision.reader_id == person.pk


def _is_read_twice(site: Site, image: Image) -> bool:
    """The sample is drawn with the site's secret key, so no reader can foresee it and an undo does not draw again."""
    return (pseudonym(site, "second reading", str(image.pk)) or 0) / 2**63 < site.second_reading_share


def _error(refusal: Refusal, image: Image, code: str) -> Exception:
    message = refusal.value.format(image=image.pk)
    match refusal:
        case Refusal.REVIEWERS_ONLY:
            return Forbidden(message)
        case Refusal.NOT_ITS_CODE | Refusal.NO_REFERENCE:
            return Conflict(message, image=image.pk, current=image.code or None)
        case Refusal.WITH_REVIEWER:
            return Conflict(message, image=image.pk, current=None, yours=code or None)
        case Refusal.CHECKED_ALREADY:
            return Conflict(message, image=image.pk, current=code, yours=code)
