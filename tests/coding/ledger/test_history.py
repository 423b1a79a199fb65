import pytest

from coding.ledger import freezing
from coding.ledger.decisions import undo
from coding.models import AutocodingRun, DecisionKind, How
from tests.readings import LATERAL, LEFT, RIGHT, blank_images, read, read_everything_twice


def everything_shown(client, image):
    paths = (f"/images/{image.pk}/", f"/api/v1/images/{image.pk}/history/")
    answers = [client.get(path) for path in paths]
    assert [answer.status_code for answer in answers] == [200, 200]
    return "".join(answer.text for answer in answers)


def test_the_history_says_who_decided_what_and_how(site):
    reader, (source, image) = site.user("reader"), blank_images(2)
    read(reader, source, LEFT)
    read(reader, image, LEFT, source)
    undo(reader, read(reader, image, RIGHT, how=How.WORDS).step)
    events = site.client("reader", "second-reader").get(f"/api/v1/images/{image.pk}/history/").json()["results"]
    assert [
        [e[key] for key in ("reader", "kind", "code", "how", "adopted_from", "undone", "stands")] for e in events
    ] == [
        ["reader", "undo", LEFT, "", None, False, False],
        ["reader", "code", RIGHT, "words", None, True, False],
        ["reader", "code", LEFT, "neighbour", source.pk, False, True],
    ]


@pytest.mark.parametrize("role", ["reader", "admin"])
def test_nothing_gives_a_first_reading_or_an_earlier_code_away(site, role):
    reader, other, [image] = site.user("reader"), site.client(role, "second-reader"), blank_images(1)
    read(reader, image, LATERAL)
    read(site.user("reviewer"), image, kind=DecisionKind.REOPEN)
    read_everything_twice()
    undo(reader, read(reader, image, RIGHT, note="the right one").step)
    assert RIGHT not in everything_shown(other, image) and "the right one" not in everything_shown(other, image)
    read(reader, image, LEFT)
    assert not any(secret in everything_shown(other, image) for secret in (LEFT, RIGHT, LATERAL, "knee"))
    assert LEFT in everything_shown(site.client("reader"), image)


def test_asking_a_question_is_no_way_to_see_the_first_reading(site):
    read_everything_twice()
    [image] = blank_images(1)
    read(site.user("reader"), image, LEFT)
    second = site.user("reader", "second-reader")
    undo(second, read(second, image, kind=DecisionKind.QUESTION, note="?").step)
    read(second, image, kind=DecisionKind.QUESTION, note="?")
    assert LEFT not in everything_shown(site.client("reader", "second-reader"), image)
    assert LEFT in everything_shown(site.client("reviewer"), image)


def test_an_image_does_not_name_a_source_that_awaits_its_second_reading(site):
    read_everything_twice()
    reader, second, (source, image) = site.user("reader"), site.user("reader", "second-reader"), blank_images(2)
    read(reader, source, LEFT)
    read(reader, image, LEFT, source, how=How.PREVIOUS)
    read(second, image, LEFT)
    events = site.client("reader", "second-reader").get(f"/api/v1/images/{image.pk}/history/").json()["results"]
    assert [event["adopted_from"] for event in events] == [None, None]


def test_an_earlier_code_is_withheld_while_a_run_checks_the_images_prediction(site):
    reader, [image] = site.user("reader"), blank_images(1)
    undo(reader, read(reader, image, LATERAL).step)
    reviewer = site.client("reviewer")
    assert LATERAL in everything_shown(reviewer, image)
    freezing.freeze(AutocodingRun.objects.create(target=0.95), [image.pk])
    assert LATERAL not in everything_shown(reviewer, image)
