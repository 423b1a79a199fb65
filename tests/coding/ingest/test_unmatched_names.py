import datetime

from tests.coding.ingest.test_code_files import workbook
from tests.coding.ingest.test_row_matching import KNEE, picture, zipped


def reasons(batch):
    return [(row.status, row.reason) for row in batch.sources.filter(kind="code_row").order_by("id")]


def test_a_name_that_matches_nothing_says_why(site):
    causes = {
        "01-Mar": "looks like a date",
        "Mar-01": "looks like a date",
        "3/1/2024": "looks like a date",
        "01.03.2024": "looks like a date",
        "12": "zeros in front",
        "cut.png": "because it failed: ",
        "note.bin": "because it was skipped: not an image",
        "Total": "row of totals",
    }
    files = {"3-1.png": picture(0), "0012.png": picture(1), "cut.png": picture(2)[:300], "note.bin": b"some words"}
    batch = site.upload(files, "\n".join(["file,code", *(f"{name},{KNEE}" for name in causes), "Total:,8", "TOTAL 8"]))
    for (status, reason), cause in zip(reasons(batch), [*causes.values(), "totals", "totals"], strict=True):
        assert status == "skipped" and cause in reason


def test_a_workbooks_date_cell_is_named_as_the_cause(site):
    listed = workbook([["file", "code"], [datetime.date(2024, 3, 1), KNEE]])
    [(_, reason)] = reasons(site.upload({"3-1.png": picture(0), "codes.xlsx": listed}))
    assert "looks like a date" in reason


def test_an_archive_with_names_in_a_windows_code_page_is_named_as_the_cause(site):
    archive = zipped({"XXXX_0.png": picture(0)}).replace(b"XXXX", "흉부".encode("cp949"))
    [(_, korean), (_, other)] = reasons(site.upload({"a.zip": archive}, f"흉부_0.png,{KNEE}\nb.png,{KNEE}"))
    assert "code page" in korean and "encoding" in korean and other == "no file has this name"
