from pathlib import Path
from uuid import uuid4

from coding.exports.export import Export, ExportRequest
from coding.ingest import batches
from coding.ledger.decisions import Choice, decide
from coding.ledger.recording import append, changing_references
from coding.models import Decision, Image
from coding.storage import files
from tests.sites import drawn

KNEE, HAND = "1121-120-942-700", "1121-110-414-700"


def pictures(*names):
    return dict(zip(names, drawn().values(), strict=False))


def code_of(batch, name):
    return batch.sources.get(name=name).image.code


def refusals(batch):
    return {source.name: (source.status, source.reason) for source in batch.sources.filter(kind="code_row")}


def test_rows_find_their_files_however_they_are_named(site):
    batch = site.upload(pictures("a/1.png", "a/2.PNG"), f"File;Code\n1;{KNEE}\n\nA\\2.png;{HAND.replace('-', '')}\n")
    assert (code_of(batch, "a/1.png"), code_of(batch, "a/2.PNG")) == (KNEE, HAND)
    assert batch.counts == {"imported": 2, "coded": 2}
    assert list(files.names_in("incoming")) == []


def test_rows_that_cannot_be_used_are_reported_by_line(site):
    rows = [
        "file,code",
        f"1.png,{KNEE}",
        f"none.png,{KNEE}",
        "2.png,1121-120-949-700",
        f"3.png,{KNEE}",
        f"3,{HAND}",
        f"c/1.png,{KNEE}",
    ]
    batch = site.upload(pictures("a/1.png", "b/1.png", "2.png", "3.png"), "\n".join(rows))
    found = refusals(batch)
    assert {name: status for name, (status, _) in found.items()} == {
        "codes.csv:2": "failed",
        "codes.csv:3": "skipped",
        "codes.csv:4": "failed",
        "codes.csv:5": "failed",
        "codes.csv:6": "failed",
        "codes.csv:7": "skipped",
    }
    assert "in another folder" in found["codes.csv:7"][1]
    assert "matches 2 files" in found["codes.csv:2"][1]
    assert "anatomy" in found["codes.csv:4"][1]
    assert "lines 5, 6 disagree" in found["codes.csv:5"][1]
    assert not Image.objects.references().exists()


def test_a_code_file_may_come_later_but_never_replaces_a_readers_decision(site):
    batch = site.upload(pictures("1.png", "2.png", "3.png"), f"3.png,{HAND}")
    decide(site.user("reader"), [Choice(batch.sources.get(name="1.png").image_id, HAND)])
    later = site.upload({}, f"1,{KNEE}\n2,{KNEE}\n3,{KNEE}")
    assert [code_of(batch, name) for name in ("1.png", "2.png", "3.png")] == [HAND, KNEE, KNEE]
    [(status, reason), replaced] = refusals(later).values()
    assert replaced == ("replaced", f"{HAND} was replaced by {KNEE}")
    assert status == "skipped" and HAND in reason


def test_a_code_file_does_not_bring_back_a_code_that_a_reviewer_withdrew(site):
    image = site.upload(pictures("1.png"), f"1,{KNEE}").images.get()
    decide(site.user("reviewer"), [Choice(image.pk, kind="reopen", replaces=KNEE)])
    assert "(it is now: uncoded)" in site.upload({}, f"1,{KNEE}").sources.get().reason
    assert not Image.objects.references().exists()


def test_a_code_file_overrules_an_automatic_code(site):
    image = site.upload(pictures("1.png")).images.get()
    with changing_references() as locked:
        append(locked, [Decision(image=image, kind="automatic", code=HAND, state="automatic", step=uuid4())])
    site.upload({}, f"1,{KNEE}")
    assert Image.objects.values_list("state", "code").get() == ("coded", KNEE)


def test_a_row_is_ambiguous_even_if_one_of_its_files_failed(site):
    batch = site.upload({**pictures("b/1.png"), "a/1.png": b""}, f"1.png,{KNEE}")
    assert "1 that failed" in refusals(batch)["codes.csv:1"][1]


def test_a_row_for_another_folder_does_not_fit_a_file_imported_by_a_relative_path(site, tmp_path, monkeypatch):
    (tmp_path / "train").mkdir()
    monkeypatch.chdir(tmp_path / "train")
    for name, content in pictures("1.png", "2.png").items():
        Path(name).write_bytes(content)
    batch = batches.batch_for_command([Path()], None)
    batches.add_paths(batch, [Path()])
    assert "still being imported" in site.upload({}, f"2.png,{KNEE}").sources.get().reason
    site.upload({}, f"test/1.png,{KNEE}\ntrain/2.png,{KNEE}")
    assert (code_of(batch, "1.png"), code_of(batch, "2.png")) == ("", KNEE)


def test_a_duplicate_still_takes_its_code(site):
    site.upload(pictures("old.png"))
    again = site.upload(pictures("new.png"), f"new.png,{KNEE}")
    assert again.sources.get().status == "duplicate"
    assert Image.objects.get().code == KNEE


def test_findings_regions_and_patients_come_with_or_without_a_code(site):
    batch = site.upload(
        pictures("1", "2"), f"file,code,finding,regions,patient\n1,,Benign,body|head-neck,7\n2,{KNEE},,,7"
    )
    one, two = batch.images.order_by("id")
    assert (one.state, one.finding, one.given_regions, one.region_bits) == ("uncoded", "benign", "head-neck|body", 5)
    assert (two.region_bits, two.patient) == (8, one.patient)
    assert one.patient is not None


def test_an_export_fed_back_does_not_code_the_files_that_its_ids_look_like(site):
    batch = site.upload(pictures("2.png", "1.png"), f"2.png,{KNEE}")
    export = b"".join(Export(ExportRequest(), None).chunks()).decode()
    assert "this is an export" in site.upload({}, export).sources.get().reason
    assert code_of(batch, "1.png") == ""


def test_a_code_file_that_cannot_be_read_fails_and_the_images_stay(site):
    batch = site.upload(pictures("1.png"), "just some words")
    assert batch.counts["imported"] == 1
    assert batch.sources.filter(status="failed").exclude(reason="").exists()
