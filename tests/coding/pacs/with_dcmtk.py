"""Run by test_real_peers.py."""

import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from pydicom import dcmread, uid

from coding.models import Batch, Image
from coding.pacs.connecting import connect, try_connection
from coding.pacs.pull import start_pull
from coding.pacs.servers import save_server
from coding.pacs.studies import find_studies
from coding.privacy.erasing import erase_images
from testbed import orthanc
from testbed.deployments import free_port, listens, program, wait_until
from testbed.dicom_factory import make_dicom
from tests.coding.pacs.reports import CHEST, KNEE, content

ARCHIVE = """NetworkTCPPort = {port}
MaxPDUSize = 16384
MaxAssociations = 16
HostTable BEGIN
irma = (IRMA, localhost, {receiver})
HostTable END
VendorTable BEGIN
VendorTable END
AETable BEGIN
QR {folder} RW (100, 100mb) ANY
AETable END
"""
PATIENT = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Zebrowood^Ägidia", "PatientID": "ZEBRO-1"}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def server(site, pacs, port):
    return save_server(site.user("admin"), name="DCMTK", url=f"dicom://QR@127.0.0.1:{port}")


@pytest.fixture
def start(port):
    assert orthanc.has_only_loopback(), "DCMTK's servers would be reachable from other machines"

    def started(name, *arguments):
        process = running.enter_context(subprocess.Popen([program(name, "/usr/bin"), *map(str, arguments)]))
        running.callback(process.kill)
        wait_until(lambda: listens(port), 30)
        return process

    with ExitStack() as running:
        yield started


@pytest.mark.parametrize("options", [[], ["--disable-get"]], ids=["C-GET", "C-MOVE"])
def test_dcmqrscp_is_searched_pulled_from_and_sent_reports(
    site, server, port, start, listening, give_code, send, try_again, tmp_path, options
):
    listening.allowed = {"QR"}
    (folder := tmp_path / "archive").mkdir()
    (tmp_path / "qr.cfg").write_text(ARCHIVE.format(port=port, receiver=listening.server_address[1], folder=folder))
    for number, (study, description, modality) in enumerate([(1, "Knee", "CR"), (2, "KNEE", "MR"), (3, "Hand", "CR")]):
        tags = {"StudyInstanceUID": f"1.{study}", "StudyDescription": description, "Modality": modality, **PATIENT}
        (folder / f"{number}.dcm").write_bytes(make_dicom(np.eye(300 + number, dtype=np.uint16), **tags))
    subprocess.run([program("dcmqridx"), folder, *folder.glob("*.dcm")], check=True)

    batch = start_pull(site.user("admin"), server, studies=["1.1"])
    site.work()
    assert "cannot be reached" in batch.jobs.get(kind="pull").error
    archive = start("dcmqrscp", "-c", tmp_path / "qr.cfg", *options)
    try_again()
    assert [(source.status, source.reason) for source in batch.sources.all()] == [("imported", "")]
    assert Batch.objects.count() == 1 and ("irma receive" in try_connection(server)) == bool(options)
    assert {study.uid for study in find_studies(server, limit=9, description="knee").results} == {"1.1", "1.2"}
    assert {study.uid for study in find_studies(server, limit=9, modality="cr").results} == {"1.1", "1.3"}

    for code, outcome in ((KNEE, "sent"), (CHEST, "corrected")):
        give_code(Image.objects.get(), code)
        assert send() == {outcome: 1}
    archive.kill()
    archive.wait()
    erase_images(None, Image.objects.all())
    site.idle()
    start("dcmqrscp", "-c", tmp_path / "qr.cfg", *options)
    site.client("admin").post(f"/api/v1/pacs/{server.pk}/withdrawals/")
    site.work()
    reports = sorted(map(dcmread, folder.glob("SR*")), key=lambda report: report.InstanceNumber)
    assert [content(report).get("IRMA code") for report in reports] == [KNEE, CHEST, None]
    assert {(str(report.PatientName), report.StudyInstanceUID) for report in reports} == {("Zebrowood^Ägidia", "1.1")}


def test_storescp_takes_an_instance_over_tls_and_is_known_to_offer_no_search(
    server, port, start, own_certificate, tmp_path
):
    certificate, key = own_certificate
    (folder := tmp_path / "received").mkdir()
    start("storescp", "+tls", key, certificate, "+cf", certificate, "-od", folder, port)
    server.url = server.url.replace("dicom:", "dicoms:")
    assert "offers C-ECHO, C-STORE of reports. Without C-FIND" in try_connection(server)
    with connect(server) as pacs:
        pacs.store("1.2", make_dicom(np.eye(8, dtype=np.uint8), SOPClassUID=uid.BasicTextSRStorage, **PATIENT))
    assert [dcmread(path).PatientID for path in folder.iterdir()] == ["ZEBRO-1"]
