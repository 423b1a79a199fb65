import csv
from pathlib import Path

import pytest

from tests.coding.imaging.drawn_dicom import DRAWN
from tests.coding.imaging.sample_files import pydicom_sample

pytestmark = pytest.mark.slow


def test_the_command_imports_every_encoding_and_reports_each_file(embedded, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for number, drawn in enumerate(DRAWN.values()):
        (folder / str(number)).write_bytes(drawn.data)
    others = {pydicom_sample("MR_truncated.dcm"): "failed", pydicom_sample("rtplan.dcm"): "skipped"}
    embedded.run("import", folder, *others, "--report", tmp_path / "report.csv", check=False)
    report = csv.DictReader((tmp_path / "report.csv").read_text().splitlines())
    statuses = {Path(row["source"]): row["status"].replace("duplicate", "imported") for row in report}
    assert statuses == dict.fromkeys(folder.iterdir(), "imported") | others
