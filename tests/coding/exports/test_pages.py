from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe

from coding.privacy import screening
from tests.keeping import HAND, recode


def assert_accessible(page):
    violations = Axe().run(page).response["violations"]
    assert [v["id"] for v in violations if v["impact"] in ("serious", "critical")] == []


@pytest.mark.slow
def test_an_admin_cuts_compares_exports_and_imports_in_the_browser(site, live_server, open_page, tmp_path):
    recoded, flagged, _ = site.add()
    page = open_page(live_server.url, "admin")

    def press(button):
        with page.expect_navigation():
            page.get_by_role("button", name=button, exact=True).click()
        site.work()

    def downloaded(link):
        with page.expect_download() as download:
            link.click()
        return Path(download.value.path())

    for name in ("<b>one</b>", "two"):
        page.goto("/releases/")
        page.get_by_label("Name").fill(name)
        press("Cut the release")
        page.get_by_role("link", name=name).wait_for()
        if name != "two":
            recode(site, recoded, HAND)
    assert_accessible(page)
    press("Compare")
    assert HAND in page.get_by_role("row", name="Recoded").inner_text()
    assert_accessible(page)

    screening.raise_flag(site.user("reader"), flagged)
    page.get_by_role("link", name="<b>one</b>").click()
    page.get_by_role("cell", name="Flagged").wait_for()
    assert_accessible(page)
    press("Export for another site")
    archive = downloaded(page.get_by_role("link", name="-release.zip"))
    assert page.get_by_text("1 flagged").is_visible()
    assert_accessible(page)

    page.get_by_label("Code or words", exact=True).fill(HAND)
    press("Export")
    assert len(downloaded(page.get_by_role("link", name="irma-codes.csv")).read_text().splitlines()) == 2
    page.get_by_role("checkbox", name="Identified").check()
    assert ".png" in downloaded(page.get_by_role("button", name="Export", exact=True)).read_text()

    page.goto("/releases/")
    page.get_by_label("Release archive").set_input_files(archive)
    press("Import the release")
    page.get_by_text("was here already").wait_for()
