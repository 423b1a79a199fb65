"""The table of states, pair by pair, through the decisions that bring an image into each situation."""

from collections import Counter
from itertools import product

import pytest
from django.db import transaction

from coding.errors import Conflict, Forbidden
from coding.ledger import states
from coding.ledger.decisions import Choice, code_seen_by, decide, undo
from coding.ledger.states import Action, Role, Situation
from coding.models import Image, Site
from tests.readings import blank_images

KNEE, HAND = "1121-120-942-700", "1121-110-414-700"
CHOICES = [
    ("code", KNEE),
    ("code", HAND),
    ("uncodable", ""),
    ("question", ""),
    ("reopen", ""),
    ("confirmation", KNEE),
    ("confirmation", HAND),
    (states.RECODE, HAND),
]
# For each situation, the results of coding a knee (its code, if it has one), coding a hand, and "cannot be coded".
FOR_READERS = {
    "OPEN": "code:coded code:coded uncodable:uncodable",
    "OPEN_FOR_TWO": "code:second_reading code:second_reading uncodable:uncodable",
    "MY_FIRST_READING": "code:second_reading code:second_reading uncodable:uncodable",
    "BLIND_READING": "second_reading:coded second_reading:review second_reading:review",
    "BLIND_READING_AGAIN": "second_reading:review second_reading:review second_reading:review",
    "WITH_REVIEWER": "Conflict Conflict Conflict",
    "CODED_ONCE": "code:coded code:coded uncodable:uncodable",
    "CODED_BY_ME": "code:coded code:coded uncodable:uncodable",
    "FOUND_UNCODABLE": "code:coded code:coded uncodable:uncodable",
    "FOUND_UNCODABLE_FOR_TWO": "code:second_reading code:second_reading uncodable:uncodable",
    "CHECKED": "Conflict code:review uncodable:review",
    "RULED_UNCODABLE": "code:review code:review Conflict",
}
FOR_REVIEWERS = FOR_READERS | dict.fromkeys(
    ["WITH_REVIEWER", "CHECKED", "RULED_UNCODABLE", "FOUND_UNCODABLE", "FOUND_UNCODABLE_FOR_TWO"],
    "ruling:coded ruling:coded ruling:uncodable",
)
FOR_REVIEWERS["CODED_ONCE"] = "code:coded ruling:coded ruling:uncodable"
RECODED = {"CODED_ONCE": "code:coded", "CODED_BY_ME": "code:coded", "CHECKED": "ruling:coded"}


def choose(person, image, kind, code=""):
    seen = code_seen_by(person, Image.objects.get(pk=image.pk))
    return decide(person, [Choice(image.pk, code, replaces=seen, kind=kind, note="why")])[0]


def bring_into(situation, site, person, image):
    other, reviewer = site.user("reader", "other-reader"), site.user("reviewer", "other-reviewer")
    twice = situation.endswith(("FOR_TWO", "READING", "READING_AGAIN", "CHECKED"))
    Site.write(second_reading_share=int(twice))
    steps = {
        "MY_FIRST_READING": [(person, "code", KNEE)],
        "BLIND_READING": [(other, "code", KNEE)],
        "BLIND_READING_AGAIN": [(other, "code", KNEE), (person, "code", HAND)],
        "WITH_REVIEWER": [(other, "question", "")],
        "CODED_ONCE": [(other, "code", KNEE)],
        "CODED_BY_ME": [(person, "code", KNEE)],
        "FOUND_UNCODABLE": [(other, "uncodable", "")],
        "FOUND_UNCODABLE_FOR_TWO": [(other, "uncodable", "")],
        "CHECKED": [(other, "code", KNEE), (reviewer, "code", KNEE)],
        "RULED_UNCODABLE": [(other, "question", ""), (reviewer, "uncodable", "")],
    }
    made = [choose(who, image, kind, code) for who, kind, code in steps.get(situation, [])]
    if situation == "BLIND_READING_AGAIN":
        undo(person, made[-1].step)


def result_of(person, image, kind, code):
    with transaction.atomic():
        try:
            decision = choose(person, image, kind, code)
        except (Conflict, Forbidden) as error:
            return type(error).__name__
        finally:
            transaction.set_rollback(True)
    return f"{decision.kind}:{decision.state}"


def test_every_situation_role_and_action_has_exactly_one_row():
    cells = Counter(cell for rule in states.RULES for cell in product(rule.situations, rule.roles, rule.actions))
    assert cells == Counter(product(Situation, Role, Action))


@pytest.mark.parametrize("role", ["reader", "reviewer"])
@pytest.mark.parametrize("situation", [situation.name for situation in Situation])
def test_each_choice_in_each_situation(site, situation, role):
    person, [image] = site.user(role), blank_images(1)
    bring_into(situation, site, person, image)
    assert states.situation_of(Site.current(), person, Image.objects.get()).name == situation
    if role == "reader":
        question = "Conflict" if situation == "WITH_REVIEWER" else "question:review"
        expected = [*FOR_READERS[situation].split(), question, *["Forbidden"] * 4]
    else:
        confirmed = "confirmation:coded" if situation in RECODED else "Conflict"
        expected = [*FOR_REVIEWERS[situation].split(), "question:review", "reopen:uncoded", confirmed, "Conflict"]
        expected.append(RECODED.get(situation, "Conflict"))
    assert [result_of(person, image, *choice) for choice in CHOICES] == expected
