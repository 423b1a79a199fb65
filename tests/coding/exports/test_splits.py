import random
from collections import Counter, defaultdict

import pytest

from coding.exports import splits
from coding.models import Image
from coding.models.releases import Split
from tests.keeping import CHEST, HAND, KNEE, label, recode, rows_only, table


def sides():
    return {int(row["image_id"]): row["split"] for row in table()}


def test_every_code_is_split_in_the_same_shares(site, monkeypatch):
    monkeypatch.setattr(splits, "CHUNK", 70)
    rows_only([KNEE] * 200 + [CHEST] * 50 + [HAND] * 10)
    counts = Counter((row["code"], row["split"]) for row in table())
    for code, images in ((KNEE, 200), (CHEST, 50), (HAND, 10)):
        assert [counts[code, side] for side in splits.SHARES] == [images * 0.8, images * 0.1, images * 0.1]


def test_the_same_images_are_split_the_same_way_and_not_in_their_order(site):
    rows_only([KNEE] * 60)
    first = sides()
    Split.objects.all().delete()
    assert sides() == first
    Split.objects.all().delete()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splits, "SEED", 1)
        assert sides() != first


def test_as_a_site_grows_and_recodes_no_image_moves_and_no_patient_straddles(site, monkeypatch):
    monkeypatch.setattr(splits, "CHUNK", 40)
    draw, known, images = random.Random(0), {}, []
    for _ in range(4):
        images += rows_only(draw.choices([KNEE, CHEST, HAND], k=100), [draw.randrange(150) for _ in range(100)])
        for image in draw.sample(images, 10):
            recode(site, image, draw.choice([KNEE, CHEST, HAND]))
        now, of_patient = sides(), defaultdict(set)
        assert now.items() >= known.items()
        for image in images:
            of_patient[image.patient].add(now[image.pk])
        assert all(len(used) == 1 and "" not in used for used in of_patient.values())
        known = now
    assert Counter(known.values())["train"] == pytest.approx(320, abs=25)


def test_a_study_stays_together_when_its_patient_is_unknown(site):
    images = rows_only([KNEE] * 30)
    Image.objects.filter(pk__in=[image.pk for image in images[:12]]).update(study=7)
    now = sides()
    assert len({now[image.pk] for image in images[:12]}) == 1


def test_an_image_whose_patient_turns_out_to_be_on_another_side_is_set_apart_not_moved(site):
    images = rows_only([KNEE] * 20)
    before = sides()
    trained, tested = (next(i for i in images if before[i.pk] == side) for side in ("train", "test"))
    label(trained, patient="A-1")
    sides()
    label(tested, patient="A-1")
    assert sides() == {**before, tested.pk: ""}
    label(tested, patient="B-2")
    assert sides() == before
