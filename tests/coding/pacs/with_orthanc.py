"""Run by test_real_peers.py."""

import io
import subprocess
from contextlib import closing

import numpy as np
import pytest
from pydicom import dcmread

from coding.imaging.phantoms import CODES, draw
from coding.models import Batch, Source
from testbed import orthanc
from testbed.deployments import program
from testbed.dicom_factory import make_dicom
from tests.coding.pacs.reports import content, predecessor

JSON = "application/json"
STUDY = {
    "SpecificCharacterSet": "ISO_IR 101",
    "PatientName": "Zebrowood^Ägidia Łucja",
    "PatientID": "ZEBRO-1",
    "IssuerOfPatientID": "HOSPITAL",
    "PatientBirthDate": "19470312",
    "StudyInstanceUID": "2.25.777",
    "StudyDate": "20240105",
    "StudyDescription": "Knee, two views",
}


@pytest.mark.parametrize("way", ["DICOMweb", "C-GET", "C-MOVE"])
def test_a_study_is_pulled_from_orthanc_coded_and_its_reports_found_in_it(site, request, tmp_path, way):
    receiver = request.getfixturevalue("listening")
    receiver.allowed = {"ORTHANC"}
    us = {"AET": "IRMA", "Host": "127.0.0.1", "Port": receiver.server_address[1], "AllowGet": way == "C-GET"}
    with closing(orthanc.Orthanc(tmp_path / "orthanc", way == "DICOMweb", DicomModalities={"irma": us})) as pacs:
        given = {"url": f"dicom://ORTHANC@127.0.0.1:{pacs.dicom_port}"}
        if way == "DICOMweb":
            given = {"url": f"{pacs.url}/dicom-web", "username": orthanc.USER, "password": orthanc.PASSWORD}
        round_trip(site, pacs, {"name": "Orthanc", **given}, tmp_path, has_every_letter=way != "C-MOVE")

        # Orthanc stops sending a study at the first instance that is refused, and this one now holds reports.
        (study,) = pacs.ask("POST", "/tools/find", json={"Level": "Study", "Query": {"PatientID": "ZEBRO-1"}}).json()
        pacs.ask("POST", "/modalities/irma/store", json=[study])
        received = Source.objects.filter(batch__origin=Batch.Origin.RECEIVER)
        assert (received.count(), received.filter(status="skipped").count()) == (6, 4)


def round_trip(site, pacs, given, folder, has_every_letter):
    originals = [make_dicom(draw(code, 1, 200).astype(np.uint16), **STUDY) for code in CODES[:2]]
    stored = [pacs.store(original) for original in originals]
    pacs.store(make_dicom(draw(CODES[2], 1, 200), PatientID="OTHER", StudyDate="20240105", StudyDescription="Hand"))
    admin = site.client("admin")
    root = admin.post("/api/v1/pacs/", given, JSON)["Location"]
    assert "The PACS answers" in admin.post(f"{root}test/").json()["detail"]
    expected = STUDY if has_every_letter else {**STUDY, "PatientName": "Zebrowood^Ägidia ucja"}

    def search(**query):
        return admin.get(f"{root}studies/", query).json()["results"]

    def send():
        job = admin.post(f"{root}reports/", {}, JSON)["Location"]
        site.work()
        return {name: count for name, count in admin.get(job).json()["result"].items() if count}

    def reports():
        listed = pacs.ask("GET", f"/studies/{stored[0]['ParentStudy']}/instances").json()
        files = [pacs.ask("GET", f"/instances/{instance['ID']}/file").content for instance in listed]
        assert all(original in files for original in originals)
        return {file: dcmread(io.BytesIO(file)) for file in files if file not in originals}

    assert search(limit=1) + search(limit=1, offset=1) == search() and len(search()) == 2
    assert search(date_from="2024-01-06") == search(modality="MG") == []
    assert search(date_from="2024-01-01", date_to="2024-01-05", modality="CR", description="ee, two") == [
        {
            "uid": "2.25.777",
            "date": "2024-01-05",
            "modalities": ["CR"],
            "description": "Knee, two views",
            "instances": 2,
        }
    ]
    batch = admin.post(f"{root}pull/", {"studies": ["2.25.777"]}, JSON)["Location"]
    site.work()
    assert admin.get(batch).json()["counts"]["imported"] == 2
    images = [image["id"] for image in admin.get("/api/v1/images/").json()["results"]]
    for image in images:
        admin.put(f"/api/v1/images/{image}/code/", {"code": CODES[0], "replaces": None}, JSON)

    assert send() == {"sent": 2}
    assert send() == {"unchanged": 2}
    first = {report.SOPInstanceUID for report in reports().values()}
    assert len(first) == 2

    # A PACS that is set up anew has no record here, so what follows rests on Orthanc's own answers.
    admin.delete(root)
    root = admin.post("/api/v1/pacs/", given, JSON)["Location"]
    admin.put(f"/api/v1/images/{images[0]}/code/", {"code": CODES[1], "replaces": CODES[0]}, JSON)
    assert send() == {"corrected": 1, "unchanged": 1}
    (correction,) = (report for report in reports().values() if report.SOPInstanceUID not in first)
    earlier = correction.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert earlier.ReferencedSOPInstanceUID in first
    assert correction.ContentSequence[1].ConceptCodeSequence[0].CodeValue == CODES[1]
    assert all(correction.get(key) == value for key, value in expected.items() if key != "SpecificCharacterSet")
    assert len(pacs.ask("GET", "/studies").json()) == 2

    assert admin.delete(f"/api/v1/images/{images[1]}/").status_code < 300
    site.idle()
    (withdrawal,) = (report for report in reports().values() if "IRMA code withdrawn" in content(report))
    assert predecessor(withdrawal) in first - {earlier.ReferencedSOPInstanceUID}
    assert withdrawal.PatientName == expected["PatientName"] and len(pacs.ask("GET", "/studies").json()) == 2

    for file in reports():
        (folder / "report.dcm").write_bytes(file)
        checked = subprocess.run([program("dciodvfy"), folder / "report.dcm"], capture_output=True, text=True)
        assert "BasicTextSR" in checked.stderr and "Error" not in checked.stderr, checked.stderr
        subprocess.run([program("dsrdump"), folder / "report.dcm"], check=True, capture_output=True)

    again = admin.post(f"{root}pull/", {"every": True, "description": "knee"}, JSON)["Location"]
    site.work()
    counts = admin.get(again).json()["counts"]
    assert (counts["duplicate"], counts["skipped"], counts["failed"]) == (1, 4, 0)
