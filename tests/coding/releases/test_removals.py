import itertools
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from coding.imaging.phantoms import CODES
from coding.ledger.decisions import Choice, decide
from coding.models import Batch, Image, Release, Site, State
from coding.privacy import erasing, screening
from coding.releases import arrivals, blackouts, cutting, importing, removals
from coding.releases.manifest import seal_of
from coding.releases.outcomes import outcome_in_words
from coding.storage import files
from tests.coding.releases.test_importing import rewritten, with_values
from tests.keeping import HAND, KNEE, become_an_empty_site, exported, irma, label, recode, release_of, stored, table

BOX = (0.25, 0.25, 0.75, 0.75)
FORMAT_1 = Path(__file__).with_name("format_1")
"""Four knees; then the first recoded, the second reopened and the third blacked out."""


def erase(image):
    erasing.erase_images(None, Image.objects.filter(pk=image.pk))


def reopen(site, image):
    decide(site.user("reviewer"), [Choice(image.pk, replaces=image.code, kind="reopen")])


def archive_of(name):
    return exported("release", Release.objects.filter(name=name).first() or release_of(name))


def references():
    return sorted(Image.objects.references().values_list("code", "scan_digest", "finding"))


def here(image):
    return Release.objects.order_by("pk")[0].images.get(number=image.pk).image


def is_sound(site):
    site.work()
    return irma("verify") == (0, []) and len(list(stored("images").rglob("*.scan"))) == Image.objects.kept().count()


@pytest.fixture
def sender(site):
    """Three releases. The second has a change of each kind, and the third one more image. Leaves an empty site."""
    recoded, dropped, erased, blacked, same = images = site.add(CODES[:5])
    label(same, finding="cyst")
    archives = [archive_of("one")]
    recode(site, recoded, HAND)
    reopen(site, dropped)
    erase(erased)
    screening.black_out(site.user("reviewer"), blacked, [BOX])
    Image.objects.filter(pk=same.pk).update(finding="")
    archives.append(archive_of("two"))
    at_two = references()
    site.add(CODES[:1])
    archives.append(archive_of("three"))
    named = dict(zip(("recoded", "dropped", "erased", "blacked"), images, strict=False))
    sent = SimpleNamespace(archives=archives, at_two=at_two, at_three=references(), **named)
    become_an_empty_site()
    return sent


def test_a_later_release_carries_its_removals_and_counts_them(site, sender, take_in):
    one, two, _ = sender.archives
    take_in(one)
    old_copy = stored(files.name_of(here(sender.blacked).stem, "scan"))
    admin = site.client("admin")
    admin.post("/releases/import/", {"file": SimpleUploadedFile("two.zip", two)})
    site.work()
    assert (
        "0 new, 3 here already, 2 withdrawn. Of the images that were here: 1 given another code, "
        "1 dropped from the references, 1 erased, 1 blacked out."
    ) in admin.get("/releases/").text
    assert references() == sender.at_two and Image.objects.count() == 5
    assert (here(sender.dropped).state, here(sender.erased).state) == (State.UNCODED, State.ERASED)
    assert is_sound(site) and not old_copy.exists()
    assert len(table(release=Release.objects.get(name="two"))) == 3
    assert admin.get(f"/images/{here(sender.dropped).pk}/").status_code == 200
    assert outcome_in_words(take_in(two)) == "two was here already, and nothing has changed."


def test_any_order_with_gaps_and_repeats_ends_at_the_latest(site, sender, take_in):
    for order in [*itertools.permutations(range(3)), (0, 2), (2, 0, 2, 0)]:
        for place, which in enumerate(order):
            result = take_in(sender.archives[which])
            is_earlier = which < max(order[: place + 1])
            assert ("The later release" in outcome_in_words(result)) == is_earlier
        assert references() == sender.at_three, order
        gone = [sender.erased.scan_digest, sender.blacked.scan_digest]
        assert not Image.objects.filter(scan_digest__in=gone).exists() and is_sound(site), order
        become_an_empty_site()


def test_releases_keep_their_order_when_the_clock_stands_still_or_goes_back(site, take_in, monkeypatch):
    (image,) = site.add(CODES[:1])
    now, archives = timezone.now(), []
    for name, code, hours in (("one", KNEE, 0), ("two", HAND, 0), ("three", CODES[3], -1)):
        monkeypatch.setattr(cutting, "timezone", SimpleNamespace(now=lambda h=hours: now + timedelta(hours=h)))
        recode(site, image, code)
        archives.append(archive_of(name))
    become_an_empty_site()
    assert [take_in(archives[n])["superseded_by"] for n in (1, 0, 2)] == [None, "two", None]
    assert Image.objects.get().code == CODES[3]


@pytest.mark.parametrize(
    ("module", "step"), [(arrivals, "_record"), (removals, "_black_out"), (removals, "drop_unlisted_images")]
)
def test_an_interruption_loses_no_removal_and_no_count(site, sender, take_in, monkeypatch, module, step):
    one, two, _ = sender.archives
    take_in(one)
    monkeypatch.setattr(importing, "CHUNK", 2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(module, step, lambda *_: 1 / 0)
        take_in(two)
    between, result = take_in(one), take_in(two)
    assert between["superseded_by"] == "two" and between["erased"] + result["erased"] == 1
    assert result.items() >= {"recoded": 1, "dropped": 1, "blacked_out": 1, "withdrawn": 2}.items()
    assert references() == sender.at_two and is_sound(site)


def test_readers_decisions_and_blackouts_here_stand_but_do_not_stop_an_erasure(site, sender, take_in):
    take_in(sender.archives[0])
    for image in (sender.recoded, sender.dropped, sender.erased, sender.blacked):
        recode(site, here(image), "1121-120-943-700")
    screening.black_out(site.user("reviewer"), here(sender.blacked), [(0, 0, 0.1, 0.1)])
    result = take_in(sender.archives[1])
    assert result.items() >= {"coded_otherwise": 3, "dropped": 0, "recoded": 0, "erased": 1}.items()
    assert Image.objects.filter(code="1121-120-943-700").count() == 3
    assert blackouts.boxes_in(here(sender.blacked)) == {BOX, (0, 0, 0.1, 0.1)}


def test_an_image_with_a_source_of_its_own_stays_and_gets_its_own_code_back(site, take_in):
    images = site.add(CODES[:2])
    for image in images:
        recode(site, image, HAND)
    site.add(CODES[2:3])
    one = archive_of("one")
    erase(images[0])
    images[1].refresh_from_db()
    reopen(site, images[1])
    two = archive_of("two")
    become_an_empty_site()
    site.seeds = 0
    site.add(CODES[:2])
    assert take_in(one)["recoded"] == 2
    assert take_in(two).items() >= {"erased": 0, "kept": 1, "dropped": 0}.items()
    assert [row["code"] for row in table()] == list(CODES[:3]) and is_sound(site)


def test_what_was_erased_here_does_not_come_back_unless_its_batch_was_erased(site, sender, take_in):
    one, two, three = sender.archives
    take_in(one)
    erase(here(sender.recoded))
    assert take_in(two)["imported"] == 0 and len(references()) == 2 and is_sound(site)
    erasing.start_erasing_batch(None, Batch.objects.order_by("pk")[0], "erase")
    site.work()
    take_in(three)
    assert references() == sender.at_three


def test_a_fresh_archive_of_a_known_release_brings_removals_and_cleared_images(site, take_in):
    erased, blacked, flagged, cleared = site.add(CODES[:4])
    screening.raise_flag(site.user("reader"), cleared)
    stale = archive_of("one")
    erase(erased)
    screening.black_out(site.user("reviewer"), blacked, [BOX])
    screening.raise_flag(site.user("reader"), flagged)
    screening.clear_flag(site.user("reviewer"), cleared)
    fresh = archive_of("one")
    become_an_empty_site()
    take_in(stale)
    expected = {"known": True, "imported": 1, "erased": 1, "blacked_out": 1, "flagged": 1}
    assert take_in(fresh).items() >= expected.items()
    screening.clear_flag(site.user("reviewer"), here(flagged))
    assert take_in(fresh)["flagged"] == 0
    for first, second in ((None, stale), (fresh, stale)):
        if first:
            become_an_empty_site()
            take_in(first)
        take_in(second)
        assert not Image.objects.filter(scan_digest__in=[erased.scan_digest, blacked.scan_digest]).exists()
        assert Image.objects.kept().count() == 3 and is_sound(site)


def test_a_site_that_passes_a_release_on_passes_on_the_origins_erasures_and_not_its_own(site, sender, take_in):
    one, two, _ = sender.archives
    take_in(two)
    erase(here(sender.recoded))
    passed_on = archive_of("two")
    become_an_empty_site()
    take_in(one)
    assert take_in(passed_on)["erased"] == 1
    assert (here(sender.erased).state, here(sender.recoded).code) == (State.ERASED, HAND)


def test_a_number_that_a_restored_site_uses_again_is_another_image(site, take_in, monkeypatch):
    (first,) = site.add(CODES[:1])
    one, key = archive_of("one"), Site.current().pseudonym_key
    become_an_empty_site()
    Site.current()
    Site.write(pseudonym_key=key)
    site.add(CODES[1:2])
    monkeypatch.setattr(cutting, "seal_of", lambda row: setattr(row, "number", first.pk) or seal_of(row))
    two = archive_of("two")
    become_an_empty_site()
    take_in(one)
    assert take_in(two).items() >= {"imported": 1, "dropped": 1, "blacked_out": 0}.items()
    assert [code for code, *_ in references()] == [CODES[1]]


@pytest.mark.parametrize("order", [("one", "two"), ("two", "one")])
def test_archives_of_format_1_are_imported_verified_and_passed_on(site, take_in, order):
    for name in order:
        take_in((FORMAT_1 / f"{name}.zip").read_bytes())
    assert sorted(row["code"] for row in table()) == [HAND, KNEE, KNEE] and is_sound(site)
    (blacked,) = (image for image in Image.objects.all() if blackouts.boxes_in(image))
    with files.open_scan(blacked.stem) as scan:
        assert np.ptp(scan.frame(0)[32:, 32:]) == 0
    before, checksum, passed_on = references(), Release.objects.get(name="two").checksum, archive_of("two")
    become_an_empty_site()
    take_in(passed_on)
    assert (references(), Release.objects.get().checksum) == (before, checksum)


def test_of_two_format_1_releases_in_one_second_the_one_with_the_newest_image_is_later(site, sender, take_in):
    as_format_1 = {"release.json": with_values(format=1, created="2027-01-01T10:00:00+00:00")}
    one, _, three = (rewritten(a, {**as_format_1, "removals.jsonl": lambda _: None}) for a in sender.archives)
    take_in(three)
    assert take_in(one)["superseded_by"] == "three" and references() == sender.at_three


def test_a_double_that_an_earlier_version_left_goes_when_the_later_release_is_imported_again(
    site, sender, take_in, monkeypatch
):
    one, two, _ = sender.archives
    take_in(one)
    with monkeypatch.context() as patch:
        patch.setattr(blackouts, "is_same_picture", lambda *_: False)
        for step in ("apply_removals", "drop_unlisted_images"):
            patch.setattr(removals, step, lambda *_: 0)
        take_in(two)
    assert len(references()) == 6
    assert take_in(two).items() >= {"blacked_out": 1, "erased": 1, "dropped": 1}.items()
    assert references() == sender.at_two and is_sound(site)
