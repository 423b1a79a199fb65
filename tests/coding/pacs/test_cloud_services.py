"""Search, pull and write-back against the rules that Azure, Google and AWS document."""

import pytest
from pydicom import uid

from coding.models import SentReport
from coding.pacs import studies
from coding.privacy.erasing import erase_images
from tests.coding.pacs.reports import CHEST, KNEE
from tests.mock_pacs import AWS, AZURE, GOOGLE

each_service = pytest.mark.parametrize("rules", [AZURE, GOOGLE, AWS], ids=["Azure", "Google", "AWS"])


@each_service
def test_studies_are_found_pulled_reported_corrected_and_withdrawn(site, server, pacs, pull, give_code, send, rules):
    pacs.rules = rules
    pacs.add_study("1.1", StudyDescription="Left knee, two views", IssuerOfPatientID="HOSPITAL")
    pacs.add_study("1.1", StudyDescription="Left knee, two views", SOPClassUID=uid.BasicTextSRStorage)
    pacs.add_study("1.2", StudyDescription="Left knee", Modality="MR")
    pacs.add_study("1.3", StudyDescription="Chest")
    pacs.add_study("1.4")
    found = studies.find_studies(server, limit=1000, description="knee", modality="cr")
    assert [(study.uid, study.modalities) for study in found.results] == [("1.1", ["CR"])]
    batch = pull(every=True, description="knee", modality="cr")
    assert sorted(batch.sources.values_list("status", flat=True)) == ["imported", "skipped"]
    give_code(batch.images.get(), KNEE)
    assert send() == {"sent": 1}
    SentReport.objects.all().delete()  # What follows rests on the service's own list of reports.
    give_code(batch.images.get(), CHEST)
    assert send() == {"corrected": 1}
    erase_images(None, batch.images.all())
    site.idle()
    assert [(r.InstanceNumber, r.IssuerOfPatientID) for r in pacs.reports()] == [(n, "HOSPITAL") for n in (1, 2, 3)]


@pytest.mark.parametrize("rules", [AZURE, GOOGLE], ids=["Azure", "Google"])
def test_a_report_whose_answer_was_lost_counts_as_sent(pacs, image, send, rules):
    pacs.rules = rules
    pacs.fail("POST", "store, then fail", times=1)
    assert send() == {"sent": 1} and len(pacs.posted) == 1


def test_a_search_filtered_here_reads_a_part_at_a_time_but_a_pull_reads_all(site, server, pacs, pull, monkeypatch):
    pacs.rules = AZURE
    monkeypatch.setattr(studies, "MAX_READ", 2)
    for number, description in enumerate(["Chest", "Hand", "Knee"]):
        pacs.add_study(f"1.{number}", StudyDescription=description)
    page = f"/pacs/{server.pk}/?description=knee"
    assert 'offset=2">Search further' in site.client("admin").get(page).text
    assert 'value="1.2"' in site.client("admin").get(f"{page}&offset=2").text
    assert pull(every=True, description="knee").images.count() == 1
