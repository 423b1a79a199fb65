"""The canary file has one word planted everywhere. Only the admins' tables of sources and code files may hold it."""

import csv
import io
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import PIL.Image
import pytest

from testbed.deployments import wait_until
from testbed.shared_data import DATA
from tests.access.walk import least_roles, patterns, url_of

pytestmark = [pytest.mark.slow, pytest.mark.real_data]
FILES = DATA / "dicom/files"
CANARY = FILES / "syn_phi_Zebrowood_19610203.dcm"
WITH_METADATA = ["syn_16bit.png", "syn_16bit_miniswhite.tif", "syn_deep.pgm", "syn_exif_rotated.JPG"]


def holds_the_word(content):
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return any(holds_the_word(name.encode() + archive.read(name)) for name in archive.namelist())
    return b"zebrowood" in content.lower().replace(b"\0", b"")


def files_with_the_word(folder):
    return [
        p.name for p in folder.rglob("*") if holds_the_word(p.name.encode() + (p.read_bytes() if p.is_file() else b""))
    ]


def test_the_word_is_nowhere_but_in_the_table_of_sources_and_erasing_removes_it_there(embedded, tmp_path):
    embedded.environment["IRMA_LOG_LEVEL"] = "info"
    (codes := tmp_path / "Zebrowood.csv").write_text(f"file,code,patient\n{CANARY.name},1121-120-942-700,Zebrowood")
    embedded.run("import", CANARY, *(FILES / name for name in WITH_METADATA), "--codes", codes)
    users = embedded.serve().add_users(admin="admin", reviewer="reviewer", client="client")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.write(CANARY, f"Zebrowood/{CANARY.name}")
        archive.writestr("Zebrowood/cut.dcm", CANARY.read_bytes()[:-2000])
    upload = users["admin"].post(
        "batches/", files=[("file", ("Zebrowood.zip", packed.getvalue())), ("codes", codes.read_bytes())]
    )
    users["admin"].finished(upload.json()["id"])
    assert users["client"].post("similar/", files={"file": (CANARY.name, CANARY.read_bytes())}).ok
    assert holds_the_word(users["admin"].get("batches/1/report.csv").content)

    answers = []
    for session in (embedded.sign_in("reviewer"), embedded.sign_in("client")):
        urls = {url_of(p, number) for p in patterns() if "GET" in least_roles()[p.name] for number in range(1, 6)}
        answers += [session.get(embedded.url + url) for url in sorted(urls)]
    assert sum(answer.ok for answer in answers) > 50
    assert [answer.url for answer in answers if answer.status_code >= 500] == []
    assert [a.url for a in answers if holds_the_word(a.content + str(a.headers).encode())] == []

    (out := tmp_path / "out").mkdir()
    for name in ("a.csv", "a.jsonl", "a.xlsx", "a.zip"):
        embedded.run("export", out / name)
    embedded.run("export", out / "dicom.zip", "--format", "dicom")
    assert files_with_the_word(out) == []
    assert not holds_the_word(embedded.log.read_bytes())
    assert set(files_with_the_word(embedded.data)) <= {"irma.sqlite3", "irma.sqlite3-wal"}
    with closing(sqlite3.connect(embedded.data / "irma.sqlite3")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        holders = [
            t for t in tables if holds_the_word(repr(database.execute(f'SELECT * FROM "{t}"').fetchall()).encode())
        ]
    assert sorted(holders) == ["coding_codefile", "coding_source"]

    for batch in (1, 2):
        embedded.run("erase", "--batch", batch, "--shared", "keep")
    wait_until(lambda: not files_with_the_word(embedded.data), 30)


def test_every_file_of_the_corpus_gets_its_status_and_its_picture(embedded, tmp_path):
    embedded.run("import", FILES, "--report", tmp_path / "report.csv", check=False)
    report = {row["source"]: row for row in csv.DictReader((tmp_path / "report.csv").read_text().splitlines())}
    reader = embedded.serve().add_users(reader="reader")["reader"]
    manifest = list(csv.DictReader((DATA / "dicom/manifest.csv").read_text().splitlines()))
    assert len(report) == len(manifest) == 86
    for expected in manifest:
        row = report[str(FILES / expected["file"])]
        assert row["status"].replace("duplicate", "imported") in (expected["status"], expected["also_accepted"]), row
        if row["image_id"] and expected["reference"]:
            preview = PIL.Image.open(io.BytesIO(reader.get(f"images/{row['image_id']}/preview/").content))
            references = [
                PIL.Image.open(DATA / "dicom" / expected[k]) for k in ("reference", "alt_reference") if expected[k]
            ]
            gaps = [
                np.abs(np.float32(preview.resize(r.size, PIL.Image.BILINEAR)) - np.float32(r)).mean()
                for r in references
            ]
            assert min(gaps) <= 3 or (expected["file"] == "syn_constant.dcm" and np.ptp(preview) == 0), row
