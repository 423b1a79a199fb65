"""`irma receive` as a process of its own, with DCMTK's storescu as the sender."""

import json
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
from pydicom import dcmread

from coding.imaging.prepare import prepare
from coding.storage.scratch import HOST
from testbed.deployments import free_port, listens, program, wait_until
from testbed.dicom_factory import make_dicom
from tests.coding.imaging.sample_files import pydicom_sample

pytestmark = pytest.mark.slow

SAMPLES = (
    *("MR_small", "MR_small_implicit", "MR_small_bigendian", "MR_small_RLE", "MR_small_jp2klossless"),
    *("MR_small_jpeg_ls_lossless", "JPGExtended", "SC_rgb_jpeg_dcmtk", "SC_rgb_jpeg_gdcm"),
    *("SC_ybr_full_422_uncompressed", "examples_palette", "image_dfl"),
)
PROFILE = """[[TransferSyntaxes]]
[Own]
TransferSyntax1 = {syntax}
[[PresentationContexts]]
[Own]
PresentationContext1 = {sop_class}\\Own
[[Profiles]]
[Own]
PresentationContexts = Own
"""


def start(deployment, *options, **environment):
    port = free_port()
    process = deployment.start("receive", "--port", port, *options, **environment)
    wait_until(lambda: process.poll() is not None or listens(port))
    assert process.poll() is None, deployment.log.read_text()
    return process, port


def storescu(port, path, *options, caller="CR1"):
    command = [program("storescu", "/usr/bin"), "-v", "-aet", caller, "-aec", "IRMA", *options, "127.0.0.1", str(port)]
    return subprocess.run([*command, path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace").stdout


def rows(deployment, query):
    (path,) = deployment.data.glob("*.sqlite3")
    with closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute(query).fetchall()


def test_storescu_sends_pydicoms_samples_and_each_gets_the_picture_that_an_import_gives(embedded, tmp_path):
    _, port = start(embedded)
    sent = {}
    for path in (pydicom_sample(f"{name}.dcm") for name in SAMPLES):
        header = dcmread(path, stop_before_pixels=True)
        profile = PROFILE.format(syntax=header.file_meta.TransferSyntaxUID, sop_class=header.SOPClassUID)
        (tmp_path / "profile").write_text(profile)
        said = storescu(port, path, "-xf", tmp_path / "profile", "Own")
        assert "Store Response (Success)" in said, path.name
        newest = "SELECT image_id FROM coding_source ORDER BY id DESC LIMIT 1"
        ((sent[path],),) = rows(embedded, f"SELECT stem FROM coding_image WHERE id = ({newest})")
    for path, stem in sent.items():
        (preview,) = embedded.data.rglob(f"{stem}.preview")
        assert preview.read_bytes() == prepare(path, tmp_path / "scan").preview, path.name
    assert rows(embedded, "SELECT count(*) FROM coding_batch") == [(1,)]
    assert "compressedsamples" not in embedded.log.read_text().lower()


def test_what_was_acknowledged_survives_a_kill_and_becomes_searchable_with_no_server(deployment, tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.dcm").write_bytes(make_dicom(np.eye(60 + number, dtype=np.uint16)))
    deployment.environment["IRMA_ALLOWED_CALLERS"] = "CR1, CR2"
    process, port = start(deployment)
    assert "Calling AE Title Not Recognized" in storescu(port, tmp_path / "0.dcm", caller="STRANGER")
    assert "(Success)" in storescu(port, tmp_path / "0.dcm")
    deployment.kill(process)
    assert deployment.run("receive", "--check", "--port", port, check=False).returncode == 1
    left = deployment.data / "tmp" / f"{process.pid}@{HOST}" / "half-received"
    left.write_text("Zebrowood")

    process, port = start(deployment)
    deployment.run("receive", "--check", "--port", port)
    assert "(Success)" in storescu(port, tmp_path / "1.dcm")
    wait_until(lambda: deployment.python("print(Vector.objects.count())") == "2")
    process.terminate()
    assert process.wait(60) == 0
    counts = deployment.python(
        "import json; print(json.dumps([b.counts.get('imported') for b in Batch.objects.all()]))"
    )
    assert json.loads(counts) == [1, 1]
    assert not [path for path in (deployment.data / "tmp").rglob("*") if path.is_file()]
