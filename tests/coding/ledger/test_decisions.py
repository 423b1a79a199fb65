from collections import Counter
from uuid import uuid4

import pytest

from coding.errors import Conflict, Forbidden, Refused
from coding.ledger.decisions import Choice, code_seen_by, decide, decide_where_possible, undo
from coding.models import Batch, Decision, DecisionKind, How, Image, Site, State, Tally

KNEE, HAND = "1121-120-942-700", "1121-110-414-700"


@pytest.fixture
def images(site):
    yield site.add(coded=False)
    counted = Counter(Image.objects.values_list("state", "code"))
    assert {(t.state, t.code): t.images for t in Tally.objects.exclude(images=0)} == counted


@pytest.fixture
def image(images):
    return images[0]


def now(image):
    image.refresh_from_db()
    return image.state, image.code


def test_a_code_makes_a_reference_and_undo_goes_back_step_by_step(site, image):
    reader = site.user("reader")
    [first] = decide(reader, [Choice(image.pk, KNEE.upper())])
    [second] = decide(reader, [Choice(image.pk, HAND, replaces=KNEE)])
    with pytest.raises(Conflict):
        undo(reader, first.step)
    undo(reader, second.step)
    assert now(image) == (State.CODED, KNEE)
    undo(reader, first.step)
    assert now(image) == (State.UNCODED, "")
    assert list(image.decisions.order_by("id").values_list("kind", flat=True)) == ["code", "code", "undo", "undo"]


def test_whoever_comes_second_is_told_both_codes(site, image):
    decide(site.user("reader"), [Choice(image.pk, KNEE)])
    with pytest.raises(Conflict) as conflict:
        decide(site.user("reader", "second-reader"), [Choice(image.pk, HAND)])
    assert conflict.value.facts == {"image": image.pk, "current": KNEE, "yours": HAND}


def test_a_step_is_all_or_nothing_and_can_be_sent_twice(site, images):
    reader, step = site.user("reader"), uuid4()
    with pytest.raises(Refused, match="anatomy"):
        decide(reader, [Choice(images[0].pk, KNEE), Choice(images[1].pk, "1121-120-949-700")])
    assert not Decision.objects.exists()
    for _ in range(2):
        decide(reader, [Choice(image.pk, KNEE) for image in images], step)
    assert Decision.objects.count() == 3
    with pytest.raises(Conflict):
        undo(site.user("reader", "second-reader"), step)
    assert len(undo(reader, step)) == 3


@pytest.mark.parametrize(
    ("second", "outcome"),
    [
        ({"code": KNEE}, (State.CODED, KNEE)),
        ({"code": HAND}, (State.REVIEW, "")),
        ({"kind": DecisionKind.UNCODABLE, "note": "blurred"}, (State.REVIEW, "")),
    ],
)
def test_an_image_read_twice_is_a_reference_only_if_both_agree(site, image, second, outcome):
    Site.write(second_reading_share=1)
    first, other = site.user("reader"), site.user("reader", "second-reader")
    decide(first, [Choice(image.pk, KNEE)])
    assert now(image) == (State.SECOND_READING, "")
    assert [code_seen_by(user, image) for user in (first, other, site.user("admin"))] == [KNEE, None, None]
    decide(other, [Choice(image.pk, **second)])
    assert now(image) == outcome


def test_a_second_reader_cannot_guess_until_they_agree(site, image):
    Site.write(second_reading_share=1)
    other = site.user("reader", "second-reader")
    decide(site.user("reader"), [Choice(image.pk, KNEE)])
    undo(other, decide(other, [Choice(image.pk, HAND)])[0].step)
    decide(other, [Choice(image.pk, KNEE)])
    assert now(image) == (State.REVIEW, "")


@pytest.mark.parametrize("kind", [DecisionKind.QUESTION, DecisionKind.UNCODABLE])
def test_a_key_pressed_on_a_stale_screen_overrules_no_question_or_verdict(site, image, kind):
    decide(site.user("reader"), [Choice(image.pk, kind=kind, note="wrong patient")])
    with pytest.raises(Conflict, match="got there first"):
        decide(site.user("reviewer"), [Choice(image.pk, KNEE, saw_state=State.UNCODED)])
    decide(site.user("reviewer"), [Choice(image.pk, KNEE, saw_state=now(image)[0])])


def test_a_reader_is_never_their_own_second(site, image):
    Site.write(second_reading_share=1)
    reader = site.user("reader")
    decide(reader, [Choice(image.pk, KNEE)])
    decide(reader, [Choice(image.pk, KNEE, replaces=KNEE)])
    assert now(image) == (State.SECOND_READING, "")


def test_only_a_reviewer_settles_a_question_and_one_reader_cannot_overturn_that(site, image):
    reader = site.user("reader")
    with pytest.raises(Refused, match="note"):
        decide(reader, [Choice(image.pk, kind=DecisionKind.QUESTION)])
    decide(reader, [Choice(image.pk, kind=DecisionKind.QUESTION, note="which side?")])
    with pytest.raises(Conflict, match="with a reviewer"):
        decide(reader, [Choice(image.pk, HAND)])
    [ruling] = decide(site.user("reviewer"), [Choice(image.pk, KNEE)])
    assert (ruling.kind, *now(image)) == (DecisionKind.RULING, State.CODED, KNEE)
    with pytest.raises(Forbidden):
        decide(reader, [Choice(image.pk, kind=DecisionKind.REOPEN, replaces=KNEE)])
    decide(reader, [Choice(image.pk, HAND, replaces=KNEE)])
    assert now(image) == (State.REVIEW, "")


def test_undoing_a_step_again_changes_nothing_even_after_a_later_decision(site, image):
    reader = site.user("reader")
    [first] = decide(reader, [Choice(image.pk, KNEE)])
    undos = undo(reader, first.step)
    decide(reader, [Choice(image.pk, HAND)])
    assert undo(reader, first.step) == undos
    assert (now(image), image.decisions.count()) == ((State.CODED, HAND), 3)
    with pytest.raises(Conflict):
        undo(site.user("reader", "second-reader"), first.step)


def test_a_step_may_save_the_choices_that_are_not_refused(site, images):
    reader, step, choices = site.user("reader"), uuid4(), [Choice(image.pk, KNEE) for image in images]
    decide(site.user("reader", "second-reader"), [Choice(images[0].pk, HAND)])
    saved, refused = decide_where_possible(reader, choices, step)
    assert ([decision.image for decision in saved], list(refused)) == (images[1:], [images[0].pk])
    assert decide_where_possible(reader, choices, step) == (saved, {})


@pytest.mark.parametrize("how", [how for how in How.values if how != How.IMPORT])
def test_no_way_of_choosing_saves_a_code_against_the_fixed_part(site, image, how):
    Batch.objects.update(fixed="111*-***-***-***")
    choice = Choice(image.pk, KNEE, how=how)
    if how in (How.SUGGESTION, How.NEIGHBOUR, How.PREVIOUS):
        decide(site.user("reader"), [choice])
        assert now(image) == (State.CODED, "1111-120-942-700")
    else:
        with pytest.raises(Refused, match=r"fixed to 111\*.*such as 1111-120-942-700"):
            decide(site.user("reviewer"), [choice])
        assert now(image) == (State.UNCODED, "")


def test_a_code_from_before_the_batch_was_fixed_can_be_confirmed_and_refined(site, image):
    decide(site.user("reader"), [Choice(image.pk, KNEE)])
    Batch.objects.update(fixed="111*-***-***-***")
    decide(site.user("reviewer"), [Choice(image.pk, KNEE, KNEE, kind=DecisionKind.CONFIRMATION)])
    decide(site.user("reviewer"), [Choice(image.pk, HAND, KNEE)])
    assert now(image) == (State.CODED, HAND)
