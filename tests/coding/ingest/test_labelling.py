"""`irma suggest --csv` and `irma sort` label files without storing them."""

import csv
import zipfile

import numpy as np
import pydicom
import pytest
from django.core.management import CommandError

from coding.imaging.phantoms import CODES
from coding.ingest.code_files import UnreadableCodeFile, read_code_file
from coding.models import Image
from retrieval.scheme import official_scheme
from testbed.dicom_factory import make_dicom
from tests.keeping import irma
from tests.sites import drawn

pytestmark = pytest.mark.usefixtures("site")
CHEST, KNEE = (next(code for code in CODES if code[9:].startswith(part)) for part in ("5", "94"))


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(site, tmp_path):
    """Three knees that are all named scan.png, one of them in an archive, a picture of noise, and a text."""
    site.add([KNEE, CHEST], each=2)
    folder = tmp_path / "new"
    for seed, name in ((11, "a"), (12, "b")):
        (folder / name).mkdir(parents=True)
        (folder / name / "scan.png").write_bytes(drawn(seed)[KNEE])
    with zipfile.ZipFile(folder / "c.zip", "w") as archive:
        archive.writestr("inner/scan.png", drawn(1)[KNEE])
    (folder / "noise.dcm").write_bytes(make_dicom(np.random.default_rng(0).integers(0, 255, (256, 256), np.uint8)))
    (folder / "notes.txt").write_text("no image")
    return folder


def test_the_table_has_a_row_for_each_file_and_is_no_code_file(folder):
    table, references = folder / "table.csv", Image.objects.count()
    table.write_text("file,code\n")
    with pytest.raises(CommandError, match="no table of suggestions"):
        irma("suggest", folder, "--csv", table)
    assert table.read_text() == "file,code\n"
    table.unlink()
    irma("suggest", folder / "notes.txt", "--csv", table)
    status, results = irma("suggest", folder, "--csv", table)
    knee, _, _, noise, text = rows = list(csv.DictReader(table.read_text().splitlines()))
    assert (status, [row["file"] for row in rows]) == (1, [result["file"] for result in results])
    assert (knee["predicted_code"], knee["predicted_body_part_examined"], knee["error"]) == (KNEE, "KNEE", "")
    assert float(knee["confidence"]) == results[0]["suggestions"][0]["confidence"]
    assert (noise["sop_uid"], noise["unfamiliar"]) == (pydicom.dcmread(folder / "noise.dcm").SOPInstanceUID, "true")
    assert text["error"] and not text["predicted_code"]
    with pytest.raises(UnreadableCodeFile):
        list(read_code_file(table, official_scheme()))
    assert Image.objects.count() == references


@pytest.mark.parametrize("link", [[], ["--link"]])
def test_sorting_loses_no_file_and_a_second_run_changes_nothing(folder, link):
    into, sources = folder / "sorted", files_in(folder)
    (into / KNEE).mkdir(parents=True)
    (into / KNEE / "scan.png").write_text("someone's own file")
    _, lines = irma("sort", folder, "--into", into, "--min-confidence", 0, *link)
    assert [line["outcome"] for line in lines] == ["sorted"] * 4 + ["failed"]
    placed = files_in(into)
    knees = {content for name, content in placed.items() if name.startswith(f"{KNEE}/scan-")}
    assert knees == {drawn(seed)[KNEE] for seed in (1, 11, 12)}
    assert (placed[f"{KNEE}/scan.png"], len(placed)) == (b"someone's own file", 5)
    assert (into / "unsure" / "noise.dcm").is_symlink() == bool(link)

    _, lines = irma("sort", folder, "--into", into, "--min-confidence", 1, *link)
    assert [line["outcome"] for line in lines] == ["already there"] * 4 + ["failed"]
    assert files_in(folder) == sources | {f"sorted/{name}": content for name, content in placed.items()}


def test_without_references_all_is_unsure_and_bad_options_name_their_cause(tmp_path):
    (file := tmp_path / ("k" * 250 + ".png")).write_bytes(drawn(1)[KNEE])
    status, [line] = irma("sort", file, "--into", tmp_path / "out")
    assert (status, line["path"]) == (0, str(tmp_path / "out" / "unsure" / ("k" * 230 + ".png")))
    for arguments, cause in {
        (file, "--into", file): "not a folder",
        (tmp_path / "out" / "unsure", "--into", tmp_path / "out"): "already been sorted",
        (file, "--into", tmp_path, "--min-confidence", 90): "from 0 to 1",
    }.items():
        with pytest.raises(CommandError, match=cause):
            irma("sort", *arguments)
