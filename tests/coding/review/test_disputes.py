from coding.ledger.decisions import undo
from coding.ledger.history import notes_for
from coding.models import DecisionKind, State
from tests.readings import LATERAL, LEFT, RIGHT, blank_images, codes_of, post, read, read_everything_twice


def disagreement(site):
    read_everything_twice()
    [image] = blank_images(1)
    read(site.user("reader"), image, LEFT)
    read(site.user("reader", "second-reader"), image, RIGHT)
    return image


def test_the_reviewer_sees_every_kind_of_dispute_with_its_readings(site):
    reader, second = site.user("reader"), site.user("reader", "second-reader")
    disagreement(site)
    asked, checked = blank_images(2)
    read(reader, asked, kind=DecisionKind.QUESTION, note="Which side?")
    read(reader, checked, LEFT)
    read(second, checked, LEFT)
    read(reader, checked, LATERAL)
    found = site.client("reviewer").get("/api/v1/disputes/").json()["results"]
    assert [(d["cause"], [r["code"] for r in d["readings"]], d["differing_axes"]) for d in found] == [
        ("disagreement", [LEFT, RIGHT], ["anatomy"]),
        ("question", [None], []),
        ("correction", [LEFT, LATERAL], ["direction"]),
    ]
    page = site.client("reviewer").get("/review/disputes/").text
    assert all(words in page for words in ("Which side?", "left knee", "right knee", "second-reader"))


def test_a_ruling_makes_a_reference_and_its_note_reaches_those_who_read_the_image(site):
    image, reviewer = disagreement(site), site.client("reviewer")
    step = post(reviewer, f"images/{image.pk}/ruling/", {"code": RIGHT, "note": "<b>See</b> the fibula"}).json()["step"]
    assert codes_of(image) == [RIGHT]
    assert [ruling.note for ruling in notes_for(site.user("reader"), 5)] == ["<b>See</b> the fibula"]
    assert notes_for(site.user("reader", "third-reader"), 5) == []
    assert "&lt;b&gt;See&lt;/b&gt; the fibula" in site.client("reader").get(f"/images/{image.pk}/").text
    undo(site.user("reviewer"), step)
    assert notes_for(site.user("reader"), 5) == []


def test_a_second_ruling_does_not_overwrite_the_first(site):
    image, reviewer = disagreement(site), site.client("reviewer")
    assert reviewer.post(f"/review/disputes/{image.pk}/", {"uncodable": "1"}).status_code == 400  # It takes a note.
    assert reviewer.post(f"/review/disputes/{image.pk}/", {"note": "Only a note"}).status_code == 400
    reviewer.post(f"/review/disputes/{image.pk}/", {"uncodable": "1", "note": "Blank film"})
    assert post(site.client("admin"), f"images/{image.pk}/ruling/", {"code": LEFT}).status_code == 409
    image.refresh_from_db()
    assert (image.state, image.decision.kind) == (State.UNCODABLE, DecisionKind.RULING)


def test_two_equal_readings_are_shown_with_the_undone_one_that_differed(site):
    image, second = disagreement(site), site.user("reader", "second-reader")
    undo(second, image.decision.step)
    read(second, image, LEFT)
    [found] = site.client("reviewer").get("/api/v1/disputes/").json()["results"]
    assert found["cause"] == "undone_reading"
    assert [(r["code"], r["undone"]) for r in found["readings"]] == [(LEFT, False), (RIGHT, True), (LEFT, False)]


def test_a_reviewers_correction_reaches_the_one_reader_who_cannot_put_the_old_code_back_unnoticed(site):
    reader, [image] = site.user("reader"), blank_images(1)
    read(reader, image, LEFT)
    site.client("reviewer").post(f"/images/{image.pk}/correct/", {"typed": RIGHT, "replaces": LEFT, "note": "Marker"})
    assert [ruling.note for ruling in notes_for(reader)] == ["Marker"]
    assert read(reader, image, LEFT).state == State.REVIEW
