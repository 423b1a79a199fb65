import hashlib
import io
import json
import zipfile

import cv2
import numpy as np
import pytest
from django.apps import apps
from django.core.management import CommandError

from coding.errors import Conflict, Refused
from coding.imaging.phantoms import CODES
from coding.jobs.queue import due_jobs
from coding.jobs.running import run_next
from coding.ledger.decisions import Choice, decide
from coding.models import Image, Release, Site
from coding.operations import tables
from coding.privacy import erasing, screening
from coding.releases import comparing, cutting
from coding.releases.manifest import is_intact, manifest_of
from coding.site.pseudonyms import format_pseudonym
from testbed.dicom_factory import make_dicom
from tests.keeping import CHEST, HAND, KNEE, exported, irma, label, quietly, recode, release_of, rows_only, table

SENT_AS = {"page": {}, "api": {"content_type": "application/json"}}


def test_the_card_has_counts_pseudonymous_readers_agreement_and_terms_of_use(site):
    *_, uncoded = rows_only([KNEE, KNEE, CHEST, None], [1, 1, 2])
    rows_only([HAND], demo=True)
    Site.write(second_reading_share=1)
    for name in ("first-colleague", "second-colleague"):
        decide(site.user("reader", name), [Choice(uncoded.pk, CHEST)])
    admin = site.client("admin")
    admin.post("/api/v1/releases/", {"name": "one", "licence": "CC BY 4.0", "citation": "Us"}, "application/json")
    site.work()
    (listed,) = admin.get("/api/v1/releases/").json()["results"]
    expected = {"images": 4, "patients": 2, "codes": {KNEE: 2, CHEST: 2}, "imported_codes": 3, "licence": "CC BY 4.0"}
    card = listed["card"]
    assert card.items() >= {**expected, "citation": "Us", "scheme_version": "2008-04-14"}.items()
    assert list(card["readers"].values()) == [1] and "colleague" not in json.dumps(listed)
    assert (card["agreement"]["pairs"], card["agreement"]["agreement"]) == (1, 1)
    manifest = admin.get(f"/api/v1/releases/{listed['id']}/manifest/").getvalue()
    assert hashlib.sha256(manifest).hexdigest() == card["manifest_sha256"]


def test_a_release_needs_references_and_a_name_of_its_own(site):
    with pytest.raises(Refused, match="no references"):
        release_of()
    rows_only([KNEE])
    release_of()
    with pytest.raises(Conflict, match="already"):
        release_of(" one ")
    with pytest.raises(CommandError, match="a name"):
        irma("release", "cut", " ")


def test_its_exports_keep_the_labels_of_then_and_filter_by_them(site):
    knee, chest = rows_only([KNEE, CHEST])
    label(knee, finding="cyst")
    release = release_of()
    before = table(release=release)
    assert before == table()
    recode(site, knee, HAND)
    label(knee, finding="fracture", patient="A-1")
    rows_only([KNEE])
    assert table(release=release) == before and is_intact(release)
    for filters in ({"code": "1121-12"}, {"finding": "cyst"}, {"region": "lower-limb"}):
        assert table(release=release, **filters) == before[:1]
    assert table(release=release, unspecified="biosystem", batch=chest.batch_id) == before[1:]


def test_what_changes_while_it_is_cut_is_in_it_as_at_the_end(site, monkeypatch):
    monkeypatch.setattr(cutting, "CHUNK", 2)
    recoded, erased, *_ = rows_only([KNEE] * 5)

    def meanwhile(done, total):
        if done == 2:
            recode(site, recoded, CHEST)
            erasing.erase_images(None, Image.objects.filter(pk=erased.pk))
        if done == 4:
            rows_only([HAND])

    release = cutting.cut(None, {"name": "one"}, meanwhile)
    assert release.card["codes"] == {KNEE: 3, CHEST: 1, HAND: 1}
    assert table(release=release) == table() and "none" not in release.card["splits"]


def test_a_killed_cut_shows_nowhere_and_can_be_run_again(site):
    rows_only([KNEE] * 2)

    def killed(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cutting.cut(None, {"name": "one"}, killed)
    assert irma("release", "list") == (0, [])
    assert release_of().images.count() == 2 and Release.objects.count() == 1


def test_images_erased_flagged_or_blacked_out_are_withdrawn_and_the_manifest_stays(site):
    erased, flagged, blacked, kept = [*site.add(), *site.add()[:1]]
    erasing.erase_images(None, Image.objects.filter(pk__gt=kept.pk))
    label(erased, finding="planted finding", patient="A-1")
    release = release_of()
    manifest = b"".join(manifest_of(release))
    traces = [
        erased.scan_digest,
        erased.pixel_digest,
        format_pseudonym(erased.patient),
        str(erased.patient),
        erased.finding,
    ]
    traces.append(release.images.get(image=erased).salt)
    erasing.erase_images(None, Image.objects.filter(pk=erased.pk))
    screening.raise_flag(site.user("reader"), flagged)
    screening.black_out(site.user("reviewer"), blacked, [(0, 0, 0.5, 0.5)])
    site.work()

    listed = site.client("reviewer").get(f"/api/v1/releases/{release.pk}/withdrawn/").json()["results"]
    reasons = {erased.pk: "erased", flagged.pk: "flagged", blacked.pk: "blacked out"}
    assert {row["image_id"]: row["reason"] for row in listed} == reasons
    assert [row["image_id"] for row in table(release=release)] == [str(kept.pk)]
    archive = zipfile.ZipFile(io.BytesIO(exported("release", release)))
    assert [name for name in archive.namelist() if name.startswith("scans/")] == [f"scans/{kept.pk}.scan"]
    assert archive.read("manifest.jsonl") == manifest and is_intact(release)
    assert hashlib.sha256(archive.read("release.json")).hexdigest() == release.checksum
    everything = [block for model in tables.models_of(apps) for block in tables.dump(model, quietly)]
    everything = b"".join([*everything, *map(archive.read, archive.namelist())])
    assert kept.scan_digest.encode() in everything
    assert [trace for trace in traces if trace.encode() in everything] == []

    screening.clear_flag(site.user("reviewer"), flagged)
    assert len(table(release=release)) == 2


def test_two_releases_are_compared_image_by_image(site, monkeypatch):
    removed, recoded, _ = rows_only([KNEE] * 3)
    old = release_of()
    erasing.erase_images(None, Image.objects.filter(pk=removed.pk))
    recode(site, recoded, CHEST)
    (added,) = rows_only([HAND])
    new = release_of("two")
    expected = [
        {"image_id": removed.pk, "change": "removed", "before": KNEE, "after": None},
        {"image_id": recoded.pk, "change": "recoded", "before": KNEE, "after": CHEST},
        {"image_id": added.pk, "change": "added", "before": None, "after": HAND},
    ]
    assert irma("release", "compare", "one", "two") == (0, expected)
    reviewer, url = site.client("reviewer"), f"/api/v1/releases/{old.pk}/compare/{new.pk}/"
    whole = reviewer.get(url).json()
    assert (whole["results"], whole["counts"]) == (expected, dict.fromkeys(comparing.CHANGES, 1))
    assert {"code": KNEE, "before": 3, "after": 1} in whole["codes"]
    for limit in ("PAGE", "MAX_COMPARED_AT_ONCE"):
        monkeypatch.setattr(comparing, limit, 1)
        pages = [reviewer.get(url).json()]
        while pages[-1]["after"]:
            pages.append(reviewer.get(url, {"after": pages[-1]["after"]}).json())
        assert [row for page in pages for row in page["results"]] == expected
    assert pages[0]["counts"] is None


@pytest.mark.parametrize("way", ["page", "api", "function"])
def test_a_cut_waits_for_screening_and_says_what_it_found(site, way):
    site.add(screened=False)
    named = np.full((512, 512), 20, np.uint8)
    cv2.putText(named, "ZEBROWOOD ANNA 1961", (30, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    site.upload({"named.dcm": make_dicom(named)}, f"named.dcm,{KNEE}")
    admin = site.client("admin")
    assert "The cut waits" in admin.get("/releases/").text
    if way == "function":
        release_of()
    else:
        admin.post("/releases/cut/" if way == "page" else "/api/v1/releases/", {"name": "one"}, **SENT_AS[way])
        assert run_next(due_jobs().filter(kind="cut_release"))
        assert "Withheld until cleared: 1 reference" in admin.get("/releases/").text
    assert not screening.unscreened().exists() and len(table(release=Release.objects.get())) == 3


def test_a_reference_that_arrives_during_a_cut_is_screened_too(site):
    site.add(CODES[:1])
    late = []
    cutting.cut(None, {"name": "one"}, lambda *_: late or late.extend(site.add(CODES[1:2], screened=False)))
    assert Release.objects.get().card["images"] == 2 and not screening.unscreened().exists()


def test_a_name_that_is_being_cut_is_not_silently_given_other_terms(site):
    rows_only([KNEE])
    admin = site.client("admin")
    first, again, other = (
        admin.post("/api/v1/releases/", {"name": "one", "licence": licence}, "application/json")
        for licence in ("CC0", "CC0", "CC BY 4.0")
    )
    assert first.json()["id"] == again.json()["id"] and other.status_code == 409
