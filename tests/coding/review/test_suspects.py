import io
import json

import PIL.Image
import pytest
from django.core.management import call_command

from coding.imaging.phantoms import CODES
from coding.jobs.running import run_next
from coding.models import Image, Job, Suspect, Vector
from coding.privacy.erasing import erase_images
from coding.review import suspects
from tests.readings import CHEST, LEFT, RIGHT, blank_images, codes_of, post, read
from tests.sites import drawn


def listed(client, query=""):
    path, rows = f"/api/v1/suspects/?page_size=2{query}", []
    while path:
        page = client.get(path).json()
        path, rows = page["next"], rows + page["results"]
    return rows


def printed(capsys):
    call_command("suspects", "--json")
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.slow
def test_the_command_prints_nothing_on_a_new_site(embedded):
    assert embedded.run("suspects", "--json").stdout == ""


def test_a_wrong_code_comes_first_until_it_is_confirmed_or_corrected(site, capsys, monkeypatch):
    images, client = site.add([CHEST, CODES[7]], each=4), site.client("reviewer")
    wrong = images[0]
    read(site.user("reader"), wrong, CODES[7])
    Vector.objects.filter(image=images[1]).delete()
    Image.objects.filter(pk=images[1].pk).update(change=Image.objects.get(pk=wrong.pk).change)

    monkeypatch.setattr(suspects, "CHUNK", 3)
    job = post(client, "suspects/").json()
    while not Suspect.objects.exists():
        assert run_next()
    assert Job.objects.get(pk=job["id"]).arguments == {"after": images[2].pk, "done": 3}
    site.work()
    rows = listed(client)
    assert sorted(row["image_id"] for row in rows) == [image.pk for image in images]
    assert (rows[0]["image_id"], rows[0]["code"], rows[0]["suggested"]) == (wrong.pk, CODES[7], CHEST)
    assert rows[0]["neighbours"][0]["code"] == CHEST

    client.post(f"/review/suspects/{images[2].pk}/", {"code": CHEST, "replaces": CHEST})
    client.post(f"/review/suspects/{wrong.pk}/", {"code": CHEST, "replaces": CODES[7]})
    assert codes_of(wrong) == [CHEST]
    assert not {wrong.pk, images[2].pk} & {row["image_id"] for row in listed(client)}
    fresh = printed(capsys)
    assert {row["image_id"] for row in fresh} == {image.pk for image in images} - {images[2].pk}
    assert [row["score"] for row in fresh] == sorted((row["score"] for row in fresh), reverse=True)


def test_a_near_duplicate_with_another_code_is_found(site):
    image, *_ = site.add([CHEST, CODES[7]], each=4)
    copy = io.BytesIO()
    PIL.Image.open(io.BytesIO(drawn(1)[CHEST])).save(copy, "JPEG", quality=95)
    twin = site.upload({"copy.jpg": copy.getvalue()}, f"copy.jpg,{LEFT}").images.get()
    suspects.start_search(None)
    site.work()
    [row] = listed(site.client("reviewer"), "&twins=1")
    assert {row["image_id"], row["twin"]["id"]} == {image.pk, twin.pk}


def test_a_pair_of_twins_is_listed_once_and_only_while_their_codes_differ(site):
    reader, client, (one, other, third) = site.user("reader"), site.client("reviewer"), blank_images(3)
    for image, code, twin in ((one, LEFT, other), (other, RIGHT, one), (third, CHEST, None)):
        read(reader, image, code)
        Suspect.objects.create(image=image, code=code, score=0.5, twin=twin, neighbours=[third.pk])
    assert [row["image_id"] for row in listed(client)] == [one.pk, other.pk, third.pk]
    assert [row["twin"] for row in listed(client, "&twins=1")] == [{"id": other.pk, "code": RIGHT}]
    assert "Near-duplicate</span>" in client.get("/review/suspects/?twins=1").text
    assert post(client, f"images/{one.pk}/confirmation/", {"code": RIGHT}).status_code == 409
    post(client, f"images/{one.pk}/confirmation/", {"code": LEFT})
    assert [row["image_id"] for row in listed(client, "&twins=1")] == [other.pk]
    read(site.user("reviewer"), one, RIGHT)
    erase_images(None, Image.objects.filter(pk=third.pk))
    assert listed(client, "&twins=1") == []
    assert [(row["image_id"], row["twin"], row["neighbours"]) for row in listed(client)] == [(other.pk, None, [])]
    assert client.get("/api/v1/suspects/?cursor=nan_1").status_code == 400
