import json
import random

import pytest
from sklearn.metrics import cohen_kappa_score

from coding.ledger.decisions import undo
from coding.models import AuditEvent, DecisionKind, How, Site
from coding.review import agreement
from coding.review.disputes import rule
from retrieval.scheme import AXES
from tests.readings import CHEST, LATERAL, LEFT, RIGHT, blank_images, read, read_everything_twice


@pytest.fixture
def readers(site):
    read_everything_twice()
    return [site.user("reader", name) for name in ("reader", "second-reader", "third-reader")]


def test_kappa_matches_scikit_learn_overall_by_axis_and_by_reader(readers):
    chance, codes, rows = random.Random(1), [LEFT, RIGHT, LATERAL, CHEST], []
    for image in blank_images(60):
        one, other = chance.sample(readers, 2)
        first = chance.choice(codes)
        second = first if chance.random() < 0.6 else chance.choice([*codes, ""])
        read(one, image, first)
        read(other, image, second, **({} if second else {"kind": DecisionKind.UNCODABLE, "note": "blurred"}))
        rows.append((one.username, first, other.username, second))

    def check(figures, pairs):
        assert figures["pairs"] == len(pairs)
        assert figures["agreement"] == pytest.approx(sum(a == b for a, b in pairs) / len(pairs))
        assert figures["kappa"] == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))
        for place, axis in enumerate(AXES):
            parts = [[(code or "---").split("-")[place] for code in side] for side in zip(*pairs, strict=True)]
            assert figures["axes"][axis]["kappa"] == pytest.approx(cohen_kappa_score(*parts))

    assert any(second == "" for *_, second in rows)
    check(agreement.summary(), [(first, second) for _, first, _, second in rows])
    assert len(agreement.by_reader()) == 3
    for figures in agreement.by_reader():
        name = figures["reader"]
        check(figures, [(a, b) if one == name else (b, a) for one, a, other, b in rows if name in (one, other)])
    assert "reader" not in json.dumps(agreement.summary())


def test_undone_readings_and_demo_images_do_not_count(readers):
    [image], [drawn] = blank_images(1), blank_images(1, demo=True)
    for each in (image, drawn):
        read(readers[0], each, LEFT)
    read(readers[1], drawn, RIGHT)
    undo(readers[1], read(readers[1], image, RIGHT).step)
    assert agreement.summary()["pairs"] == 0
    read(readers[2], image, LEFT)
    assert (agreement.summary()["pairs"], agreement.summary()["agreement"]) == (1, 1)


def test_what_is_undefined_is_null_and_not_nan(readers):
    assert agreement.summary()["agreement"] is None
    [image] = blank_images(1)
    read(readers[0], image, LEFT)
    read(readers[1], image, LEFT)
    assert json.loads(json.dumps(agreement.summary(), allow_nan=False))["kappa"] is None


def test_errors_are_counted_by_how_the_code_was_chosen(site, readers):
    *disputed, agreed, unsettled = blank_images(8)
    for image in [*disputed, unsettled]:
        read(readers[0], image, RIGHT, how=How.SUGGESTION)
        read(readers[1], image, LEFT, how=How.MENUS)
    for image in disputed:
        rule(site.user("reviewer"), image.pk, LEFT)
    read(readers[0], agreed, LEFT, how=How.NEIGHBOUR)
    read(readers[1], agreed, LEFT, how=How.API)
    report = site.client("reviewer").get("/api/v1/agreement/").json()["adoption"]
    assert report["adopted"] == {"readings": 7, "wrong": 6, "error": pytest.approx(6 / 7)}
    assert report["own"] == {"readings": 6, "wrong": 0, "error": 0}
    assert report["p_value"] == pytest.approx(8 / 1716)
    assert "Yes: adopted codes were wrong more often" in site.client("reviewer").get("/review/agreement/").text


def test_a_change_of_the_share_is_checked_and_audited(site):
    client = site.client("reviewer")
    for percent in ("101", "nan", "ten"):
        assert client.post("/review/agreement/", {"percent": percent}).status_code == 400
    client.post("/review/agreement/", {"percent": "12.5", "hides_suggestions": "on"})
    assert client.get("/api/v1/second-reading/").json() == {"share": 0.125, "hides_suggestions": True}
    client.put("/api/v1/second-reading/", {"share": 0.125, "hides_suggestions": True}, "application/json")
    assert Site.current().second_reading_share == 0.125
    assert AuditEvent.objects.get(action="second reading changed").facts == {"share": 0.125, "hides_suggestions": True}
