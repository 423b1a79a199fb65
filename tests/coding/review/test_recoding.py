from uuid import uuid4

import pytest

from coding.errors import Refused
from coding.ledger.decisions import undo
from coding.ledger.history import history_of, note_on, rulings_for
from coding.models import Batch, Tally
from coding.review import agreement, recoding
from coding.station import ticking
from tests.readings import CHEST, LATERAL, LEFT, RIGHT, blank_images, codes_of, post, read, read_everything_twice

KNEES = {"selection": {"code": "****-***-94"}, "pattern": "****-230-***-***"}


@pytest.fixture
def images(site):
    images = [*blank_images(4), *blank_images(1, demo=True)]
    for image, code in zip(images, [LEFT, RIGHT, LATERAL, CHEST, LEFT], strict=True):
        read(site.user("reader"), image, code)
    return images


def test_one_axis_of_a_selection_changes_as_previewed_and_one_undo_takes_it_back(site, images):
    client, before = site.client("reviewer"), (codes_of(*images), Tally.codes_in_use())
    preview = post(client, "recode/preview/", KNEES).json()
    assert preview["images"] == 2 and codes_of(*images) == before[0]
    step = post(client, "recode/", {**KNEES, "fingerprint": preview["fingerprint"]}).json()["step"]
    assert codes_of(*images) == [LATERAL, "1111-230-943-700", LATERAL, CHEST, LEFT]
    undo(site.user("reviewer"), step)
    assert (codes_of(*images), Tally.codes_in_use()) == before


def test_a_selection_that_changed_since_the_preview_is_not_recoded(site, images):
    client = site.client("reviewer")
    fingerprint = post(client, "recode/preview/", KNEES).json()["fingerprint"]
    read(site.user("reader"), images[3], LEFT)
    assert post(client, "recode/", {**KNEES, "fingerprint": fingerprint}).status_code == 409
    assert codes_of(images[0]) == [LEFT]


@pytest.mark.parametrize(("anatomy", "reason"), [("5**", "'knee' would turn into"), ("1**", "not in the scheme")])
def test_a_pattern_that_would_garble_a_code_changes_nothing(site, images, anatomy, reason):
    planned = recoding.preview_recode({"code": LEFT}, f"****-***-{anatomy}-***")
    with pytest.raises(Refused, match=reason):
        recoding.recode(site.user("reviewer"), {"code": LEFT}, planned.pattern, planned.fingerprint)
    assert "cannot be recoded" in site.client("reviewer").get("/review/recode/", {"pattern": planned.pattern}).text


def test_a_mistyped_filter_does_not_select_everything(site, images):
    answer = post(site.client("reviewer"), "recode/preview/", {"selection": {"cod": "1111"}, "pattern": LEFT})
    assert answer.status_code == 400


def test_more_than_one_step_can_hold_is_refused(images, monkeypatch):
    monkeypatch.setattr(recoding, "MOST_IN_ONE_STEP", 2)
    with pytest.raises(Refused, match="Narrow the selection"):
        recoding.preview_recode({}, CHEST)


def recode_all(site, pattern, note=""):
    return recoding.recode(site.user("admin"), {}, pattern, recoding.preview_recode({}, pattern).fingerprint, note)


def test_a_recode_is_no_error_of_the_readers_and_leaves_a_rulings_note(site):
    read_everything_twice()
    reader, second, (agreed, ruled) = site.user("reader"), site.user("reader", "second-reader"), blank_images(2)
    for image, code in ((agreed, LEFT), (ruled, RIGHT)):
        read(reader, image, LEFT)
        read(second, image, code)
    read(site.user("reviewer"), ruled, RIGHT, note="See the fibula.")
    before = agreement.adoption()
    recode_all(site, "1121-***-***-***", "These are films.")
    assert agreement.adoption() == before and before["own"]["wrong"] == 1
    ruled.refresh_from_db()
    assert [ruling.note for ruling in rulings_for(reader)] == [note_on(reader, ruled).note] == ["See the fibula."]
    assert history_of(ruled, reader)[0].kind_in_words == "Recoded"


def test_a_recode_leaves_an_image_read_once_and_a_later_correction_is_still_a_ruling(site, images):
    recode_all(site, "1121-***-***-***")
    assert rulings_for(site.user("reader")) == []
    assert read(site.user("reader"), images[0], CHEST).state == "coded"
    assert read(site.user("admin"), images[1], CHEST).kind == "ruling"


def test_the_preview_names_a_fixed_part_that_is_in_the_way(site, images):
    Batch.objects.update(fixed="111*-***-***-***")
    assert "fixed to 111*" in recoding.preview_recode({}, "1121-***-***-***").problem


def test_a_correction_that_is_ticked_in_the_image_list_is_a_ruling_and_no_recode(site, images):
    reviewer = site.user("reviewer")
    ticking.give_code(reviewer, [ticking.Shown.of(reviewer, images[0])], RIGHT, uuid4())
    assert [ruling.code for ruling in rulings_for(site.user("reader"))] == [RIGHT]
