import json
import struct
from uuid import uuid4

import numpy as np
import pytest
from pydicom.uid import generate_uid

from coding.ledger.decisions import Choice, decide
from coding.models import AutocodingRun, Batch, Decision, Image, Site
from testbed.dicom_factory import make_dicom

KNEE, OTHER_KNEE, HEAD_CT = "1111-120-942-700", "1111-120-943-700", "1410-300-200-000"


def call(client, method, path, **body):
    return client.generic(method, f"/api/v1/{path}", json.dumps(body), "application/json")


def series_of(site, count, modality):
    uid, chance = generate_uid(), np.random.default_rng(count)
    slices = {
        f"{n}.dcm": make_dicom(chance.integers(0, 999, (32, 32), np.uint16), Modality=modality, SeriesInstanceUID=uid)
        for n in range(count)
    }
    return list(site.upload(slices).images.order_by("id").values_list("pk", flat=True))


def test_a_second_reader_is_given_nothing_of_the_first_reading(site):
    [image] = site.add([KNEE], coded=False)
    Site.write(second_reading_share=1)
    decide(site.user("reader"), [Choice(image.pk, KNEE, note="surely the left knee")])
    second = site.client("reader", "second-reader")
    answers = [call(second, "POST", "queue/"), call(second, "POST", f"images/{image.pk}/reservation/")]
    assert answers[0].json()["images"][0]["id"] == answers[1].json()["id"] == image.pk
    for answer in [*answers, second.get(f"/code/?image={image.pk}")]:
        assert not any(word in answer.text for word in (KNEE, "surely", 'limb"]'))


@pytest.mark.parametrize(("kind", "state"), [("uncodable", "uncodable"), ("question", "review")])
def test_a_decision_without_a_code_needs_a_note_and_can_be_retried_and_undone(site, kind, state):
    [image], client, step = site.add([KNEE], coded=False), site.client("reader"), str(uuid4())
    assert call(client, "POST", f"images/{image.pk}/{kind}/", note=" ").status_code == 400
    for _ in range(2):
        assert call(client, "POST", f"images/{image.pk}/{kind}/", note="Blurred", step=step).status_code == 200
    assert list(Decision.objects.values_list("state", "note")) == [(state, "Blurred")]
    assert call(site.client("reader", "second-reader"), "POST", f"decisions/{step}/undo/").status_code == 409
    assert call(client, "POST", f"decisions/{step}/undo/").json()["images"] == [image.pk]
    assert call(client, "POST", "queue/").json()["images"][0]["id"] == image.pk


def test_a_ct_series_is_coded_in_one_step_that_spares_coded_slices_and_one_undo_takes_back(site):
    (first, coded, *rest), [stranger] = series_of(site, 4, "CT"), series_of(site, 1, "CT")
    client, step = site.client("reader"), str(uuid4())
    decide(site.user("reader"), [Choice(coded, KNEE)])
    assert call(client, "POST", f"images/{first}/reservation/").json()["slices"] == rest
    for _ in range(2):
        answer = call(client, "PUT", f"images/{first}/series/code/", code=HEAD_CT, step=step, how="menus")
        assert sorted(answer.json()["images"]) == [first, *rest]
    codes = dict(Image.objects.values_list("pk", "code"))
    assert codes == {**dict.fromkeys([first, *rest], HEAD_CT), coded: KNEE, stranger: ""}
    assert set(Decision.objects.filter(image__in=rest).values_list("how", "adopted_from")) == {("bulk", first)}
    call(client, "POST", f"decisions/{step}/undo/")
    assert list(Image.objects.references().values_list("pk", flat=True)) == [coded]


def test_a_series_of_radiographs_is_not_coded_at_once(site):
    (first, _), client = series_of(site, 2, "CR"), site.client("reader")
    assert call(client, "POST", f"images/{first}/reservation/").json()["slices"] == []
    answer = call(client, "PUT", f"images/{first}/series/code/", code=KNEE)
    assert (answer.status_code, "may mix views" in answer.json()["detail"]) == (400, True)
    assert not Decision.objects.exists()


def test_a_frame_arrives_with_every_stored_value_and_its_rescale(site):
    pixels = (np.arange(2 * 33 * 35).reshape(2, 33, 35) * 3 - 2000).astype(np.int16)
    tags = {"RescaleSlope": 2, "RescaleIntercept": -10, "WindowCenter": 3000, "WindowWidth": 400}
    image = site.upload({"a.dcm": make_dicom(pixels, **tags)}).images.get()
    client = site.client("reader")
    content = client.get(f"/api/v1/images/{image.pk}/frames/1/").content
    [length] = struct.unpack_from("<I", content)
    facts = json.loads(content[4 : 4 + length])
    sent = np.frombuffer(content, "<u2", offset=4 + length).reshape(facts["rows"], facts["columns"])
    assert length % 2 == 0
    assert np.array_equal(sent * facts["slope"] + facts["intercept"], pixels[1] * 2.0 - 10)
    assert facts["windows"] == [[3000, 400]]
    assert client.get(f"/api/v1/images/{image.pk}/frames/2/").status_code == 404


def test_readers_see_the_note_of_a_ruling_on_what_they_read(site):
    [image] = site.add([KNEE], coded=False)
    Site.write(second_reading_share=1)
    decide(site.user("reader"), [Choice(image.pk, KNEE)])
    decide(site.user("reader", "second-reader"), [Choice(image.pk, OTHER_KNEE)])
    decide(site.user("reviewer"), [Choice(image.pk, KNEE, note="Look at the <b>fibula</b>")])
    opened = call(site.client("reader"), "POST", f"images/{image.pk}/reservation/").json()
    assert opened["note"] == {"kind": "ruling", "by": "reviewer", "text": "Look at the <b>fibula</b>"}
    assert "Look at the &lt;b&gt;fibula" in site.client("reader", "second-reader").get("/code/").text
    assert "fibula" not in site.client("reader", "third-reader").get("/code/").text


def test_opening_an_image_does_not_take_it_from_another_reader(site):
    [image], first = site.add([KNEE], coded=False), site.client("reader")
    call(first, "POST", "queue/")
    second = site.client("reader", "second-reader")
    assert call(second, "POST", f"images/{image.pk}/reservation/").json()["reserved"] is False
    assert call(first, "POST", "queue/", holding=[image.pk]).json()["held"] == [image.pk]


@pytest.mark.parametrize(
    "query", ["order=best", "autocoding=9", "image=x", "image=0", "batch=x", "region=elbow", "unspecified=side"]
)
def test_the_page_names_what_is_wrong_in_its_address(site, query):
    answer = site.client("reader").get(f"/code/?{query}")
    assert answer.status_code == 400
    assert f"{query.split('=')[0]}:" in answer.text.lower()


def test_a_reader_takes_back_only_a_flag_that_nothing_else_has_raised(site):
    mine, shared, with_text, by_sender = site.add([KNEE], each=4, coded=False)
    client = site.client("reader")
    Image.objects.filter(pk=by_sender.pk).update(flag="reader")
    call(site.client("reader", "second-reader"), "POST", f"images/{shared.pk}/flag/")
    for image in (mine, shared, with_text, by_sender):
        call(client, "POST", f"images/{image.pk}/flag/")
    Image.objects.filter(pk=with_text.pk).update(text_boxes=[[0, 0, 1, 1]])
    answers = [call(client, "DELETE", f"images/{i.pk}/flag/") for i in (mine, mine, shared, with_text, by_sender)]
    assert [answer.status_code for answer in answers] == [204, 204, 409, 409, 409]
    assert list(Image.objects.filter(flag="")) == [mine]


def test_a_program_that_adopts_a_neighbours_code_gets_the_fixed_part(site):
    [neighbour], [image] = site.add([KNEE]), site.add([KNEE], coded=False)
    Batch.objects.filter(pk=image.batch_id).update(fixed="112*-***-***-***")
    client, path = site.client("reader"), f"images/{image.pk}/code/"
    refused = call(client, "PUT", path, code=KNEE)
    assert (refused.status_code, refused.json()["fitting"]) == (400, "1121-120-942-700")
    assert call(client, "PUT", path, code=KNEE, adopted_from=neighbour.pk).json()["code"] == "1121-120-942-700"


def test_a_run_chooses_the_queues_images_and_no_two_readers_get_the_same(site):
    first, _, third = (image.pk for image in site.add(coded=False))
    run = AutocodingRun.objects.create(target=0.95, ahead=[third, first])
    one, two = site.client("reader"), site.client("reader", "second-reader")
    answers = [call(client, "POST", "queue/", autocoding=run.pk).json() for client in (one, two)]
    assert [[image["id"] for image in answer["images"]] for answer in answers] == [[third], [first]]
    Image.objects.filter(pk=third).update(frozen_by=run)
    waiting = call(one, "POST", "queue/", autocoding=run.pk, holding=[third]).json()
    assert (waiting["held"], waiting["blind"], waiting["images"]) == ([third], [third], [])
    assert waiting["autocoding"] == {"phase": "teaching", "automatic": 0}
    assert call(one, "POST", "queue/", autocoding=run.pk + 1).status_code == 404
