"""A name is planted all over some drawn files. Only the admins' tables of sources and code files may hold it."""

import io
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import PIL.Image
import pytest
from PIL import ExifTags, PngImagePlugin
from pydicom import Dataset, dcmread
from pydicom.datadict import DicomDictionary

from coding.imaging.phantoms import CODES, draw
from testbed.deployments import wait_until
from testbed.dicom_factory import make_dicom
from tests.access.walk import least_roles, patterns, url_of
from tests.coding.imaging.sample_files import NAME, saved, tiff

pytestmark = pytest.mark.slow
TEXT_VRS = {"AE", "CS", "LO", "LT", "PN", "SH", "ST", "UC", "UR", "UT"}
NEEDED_FOR_THE_PICTURE = {"SpecificCharacterSet", "PhotometricInterpretation"}


def dicom_with_the_name_everywhere():
    """In every text element of the standard, in a private one, in a sequence, in the file's meta and its preamble."""
    dataset = dcmread(io.BytesIO(make_dicom(draw(CODES[0], 0, 256).astype(np.uint16) * 16, BitsStored=12)))
    for tag, (vr, *_, keyword) in DicomDictionary.items():
        if vr in TEXT_VRS and 8 <= tag >> 16 < 0x7FE0 and keyword not in NEEDED_FOR_THE_PICTURE:
            dataset.add_new(tag, vr, NAME.upper() if vr == "CS" else NAME)
    dataset.private_block(0x0009, NAME, create=True).add_new(1, "OB", NAME.encode("utf-16-le"))
    dataset.OtherPatientIDsSequence = [Dataset()]
    dataset.OtherPatientIDsSequence[0].PatientID = NAME
    dataset.file_meta.SourceApplicationEntityTitle = NAME
    dataset.preamble = NAME.encode().ljust(128)
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def other_formats_with_the_name():
    pixels = [draw(code, 0, 256) for code in CODES[1:5]]
    text, exif = PngImagePlugin.PngInfo(), PIL.Image.Exif()
    text.add_text("Author", NAME)
    exif[ExifTags.Base.Artist] = NAME
    return {
        "text.png": saved(PIL.Image.fromarray(pixels[0]), "PNG", pnginfo=text, exif=exif),
        "description.tif": tiff(pixels[1], description=NAME),
        "exif.jpg": saved(PIL.Image.fromarray(pixels[2]), "JPEG", exif=exif, comment=NAME),
        "comment.pgm": saved(PIL.Image.fromarray(pixels[3]), "PPM").replace(b"\n", f"\n# {NAME}\n".encode(), 1),
    }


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
    canary = tmp_path / "Zebrowood_19610203.dcm"
    files = {canary.name: dicom_with_the_name_everywhere(), **other_formats_with_the_name()}
    for name, content in files.items():
        assert holds_the_word(content)
        (tmp_path / name).write_bytes(content)
    (codes := tmp_path / "Zebrowood.csv").write_text(f"file,code,patient\n{canary.name},1121-120-942-700,Zebrowood")
    embedded.run("import", *(tmp_path / name for name in files), "--codes", codes)
    users = embedded.serve().add_users(admin="admin", reviewer="reviewer", client="client")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.write(canary, f"Zebrowood/{canary.name}")
        archive.writestr("Zebrowood/cut.dcm", canary.read_bytes()[:-2000])
    upload = users["admin"].post(
        "batches/", files=[("file", ("Zebrowood.zip", packed.getvalue())), ("codes", codes.read_bytes())]
    )
    users["admin"].finished(upload.json()["id"])
    assert users["client"].post("similar/", files={"file": (canary.name, canary.read_bytes())}).ok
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
    assert sum(name.endswith(".dcm") for name in zipfile.ZipFile(out / "dicom.zip").namelist()) == 1  # The coded one.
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
