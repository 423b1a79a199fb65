"""State, origin and prediction in the API, the filters and the exports. A guess is always marked as one."""

import csv
import io
import json
import zipfile
from uuid import uuid4

import numpy as np
import openpyxl
import pytest

from coding.errors import Refused
from coding.imaging.phantoms import CODES
from coding.ledger.decisions import Choice, decide
from coding.ledger.recording import append, changing_references
from coding.models import Decision, DecisionKind, Image, Site, State
from tests.keeping import exported, recode, release_of, rows_only, table
from tests.sites import drawn

CHEST, HAND, KNEE = (next(code for code in CODES if code[9:].startswith(part)) for part in ("5", "41", "94"))
MARKS = ("state", "origin", "predicted_code", "confidence")


def make_automatic(images, code=KNEE, confidence=0.97):
    with changing_references() as site:
        common = {"kind": DecisionKind.AUTOMATIC, "state": State.AUTOMATIC, "code": code, "step": uuid4()}
        append(site, [Decision(image=image, **common) for image in images])
    Image.objects.filter(pk__in=[image.pk for image in images]).update(confidence=confidence)


@pytest.fixture
def marks(site):
    """An image of each kind, and what must be said of it. All of them have a stored prediction."""
    imported, read, automatic, waiting, first_read = rows_only([CHEST, None, None, None, None])
    decide(site.user("reader"), [Choice(read.pk, KNEE)])
    Site.write(second_reading_share=1)
    decide(site.user("reader"), [Choice(first_read.pk, KNEE)])
    Image.objects.update(predicted_code=HAND, confidence=0.599996)
    make_automatic([automatic])
    return {
        imported.pk: ("coded", "import", None, None),
        read.pk: ("coded", "reader", None, None),
        automatic.pk: ("automatic", "automatic", KNEE, 0.97),
        waiting.pk: ("uncoded", "", HAND, 0.6),
        first_read.pk: ("second_reading", "", None, None),
    }


def test_the_api_and_every_table_say_the_same(site, marks):
    listed = site.client("reader", "second").get("/api/v1/images/").json()["results"]
    assert {image["id"]: tuple(map(image.get, MARKS)) for image in listed} == marks
    lines = [json.loads(line) for line in exported("jsonl", state="any").splitlines()]
    assert {row["image_id"]: tuple(map(row.get, MARKS)) for row in lines} == marks
    assert [row["code"] for row in lines] == [image["code"] for image in listed] == [CHEST, KNEE, None, None, None]
    as_text = [tuple(str(mark or "") for mark in row) for row in marks.values()]
    assert [tuple(map(row.get, MARKS)) for row in table(state="any")] == as_text
    heads, *rows = openpyxl.load_workbook(io.BytesIO(exported("xlsx", state="any", identified=True))).active.values
    assert [tuple(str(row[heads.index(name)] or "") for name in MARKS) for row in rows] == as_text
    assert heads.index("sop_uid") < heads.index("state")


def test_filters_go_by_what_is_shown(site, marks):
    imported, read, automatic, waiting, _ = marks
    reader, client = site.client("reader", "second"), site.client("client")
    for query, expected in {
        "origin=import": [imported],
        "origin=reader": [read],
        "origin=automatic": [automatic],
        "state=automatic": [automatic],
        "code=knee": [read],
        "predicted_code=hand": [waiting],
        "predicted_code=11": [automatic, waiting],
        "min_confidence=0.6": [automatic, waiting],
        "min_confidence=0.7": [automatic],
        "max_confidence=0.6": [waiting],
    }.items():
        assert [image["id"] for image in reader.get(f"/api/v1/images/?{query}").json()["results"]] == expected, query
        for_client = [image["id"] for image in client.get(f"/api/v1/images/?{query}").json()["results"]]
        assert for_client == [image_id for image_id in expected if image_id in (imported, read)]
    for wrong in ("95", "high", "nan"):
        assert "from 0 to 1" in reader.get(f"/api/v1/images/?min_confidence={wrong}").json()["detail"]


def test_automatic_codes_are_exported_only_when_asked_for(marks):
    def origins(**filters):
        return [row["origin"] for row in table(**filters)]

    assert origins() == ["import", "reader"]
    assert origins(state="coded_or_automatic") == ["import", "reader", "automatic"]
    assert origins(state="automatic") == origins(origin="automatic") == ["automatic"]
    assert len(exported("imageclef", state="any").splitlines()) == 2
    with pytest.raises(Refused, match="cannot mark"):
        exported("imageclef", state="automatic")
    with pytest.raises(Refused, match="Choose the state"):
        exported(min_confidence="0.9")


def test_a_release_keeps_the_origin_that_a_code_had_when_it_was_cut(site):
    first, second = site.add([KNEE, CHEST])
    recode(site, second, HAND)
    release = release_of()
    recode(site, first, HAND)
    recode(site, first, KNEE)
    assert [(row["state"], row["origin"]) for row in table(release=release)] == [
        ("coded", "import"),
        ("coded", "reader"),
    ]
    assert [row["code"] for row in table(release=release, code="knee")] == [KNEE]


def test_automatic_codes_only_train_and_keep_patients_apart(site):
    rows_only([KNEE] * 20, range(1, 21))
    make_automatic(guessed := rows_only([None] * 40, range(1, 41)))
    rows = table(state="coded_or_automatic")
    side_of = {row["patient_pseudonym"]: row["split"] for row in rows[:20]}
    assert set(side_of.values()) == {"train", "validation", "test"}
    assert [row["split"] for row in rows[20:40]] == [side if side == "train" else "" for side in side_of.values()]
    assert 14 <= [row["split"] for row in rows[40:]].count("train") <= 18
    decide(site.user("reader"), [Choice(image.pk, KNEE) for image in guessed])
    for before, after in zip(rows[20:], table()[20:], strict=True):
        assert after["split"] in (["train"] if before["split"] else ["validation", "test"])


def test_archives_mark_automatic_codes_and_an_export_never_makes_them_references(site):
    site.add([CHEST])
    make_automatic([guessed := site.add([KNEE], coded=False)[0]])
    archive = zipfile.ZipFile(io.BytesIO(exported("png", state="coded_or_automatic")))
    rows = list(csv.DictReader(archive.read("labels.csv").decode().splitlines()))
    assert [(row["code"], row["origin"], row["predicted_code"]) for row in rows] == [
        (CHEST, "import", ""),
        ("", "automatic", KNEE),
    ]
    assert all(archive.read(row["file_name"]) for row in rows)
    assert [json.loads(line)["confidence"] for line in archive.open("train/metadata.jsonl")] == [0, 0.97]
    arrays = np.load(io.BytesIO(exported("npz", state="coded_or_automatic")))
    assert (list(arrays["code"]), list(arrays["predicted_code"])) == ([CHEST, ""], ["", KNEE])
    assert np.isnan(arrays["confidence"][0]) and list(arrays["origin"]) == ["import", "automatic"]

    site.upload(
        {f"1-{CHEST}.png": drawn(1)[CHEST], f"2-{KNEE}.png": drawn(2)[KNEE]},
        exported(state="any", identified=True).decode(),
    )
    guessed.refresh_from_db()
    assert (guessed.state, guessed.code, guessed.given_regions) == (State.AUTOMATIC, "", None)
