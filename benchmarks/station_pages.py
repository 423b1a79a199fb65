"""Every page in the menu, and the coding screen's states, at 1366 x 768 and on a portrait monitor.

Lists axe-core's serious and critical faults, console errors and sideways scrolling, and exits 1 if there are any.
"""

import argparse
import csv
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from axe_playwright_python.sync_playwright import Axe

from testbed.deployments import Deployment, chromium, signed_in_page
from testbed.shared_data import DATA

SIZES = {"landscape": (1366, 768), "portrait": (1080, 1920)}
CODING_STATES = {
    "search": " kn",
    "side-by-side": "c1",
    "keys": "?",
    "queue": "m",
    "uncodable": "x",
    "question": "q",
    "flag": "f",
}


def faults_on(page: Any) -> list[str]:
    found = [
        f"{fault['id']}: {node['target']}"
        for fault in Axe().run(page).response["violations"]
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        found.append("it scrolls sideways")
    found += page.problems
    page.problems.clear()
    return found


def visit_all(page: Any) -> Iterator[str]:
    """Yields a name each time that the page shows something new."""
    menu = page.eval_on_selector_all(".bar nav a", "(links) => links.map((link) => link.pathname)")
    for path in dict.fromkeys(["/", *menu, "/images/1/", "/batches/1/", "/accounts/login/"]):
        page.goto(path, wait_until="networkidle")
        yield path.strip("/").replace("/", "-") or "home"
    for name, keys in CODING_STATES.items():
        page.goto("/code/")
        page.wait_for_selector("[data-settled]")
        page.keyboard.type(keys)
        page.wait_for_selector("dialog[open], #found li, #other-pane:not([hidden])")
        yield f"code-{name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshots", type=Path, help="a folder for them")
    options = parser.parse_args()
    rows = list(csv.DictReader((DATA / "irma/codes.csv").read_text().splitlines()))[::6]
    visited = faulty = 0
    with tempfile.TemporaryDirectory() as folder, closing(Deployment(folder)) as site, chromium() as browser:
        codes = site.folder / "codes.csv"
        codes.write_text("".join(f"{row['file']},{row['code']}\n" for place, row in enumerate(rows) if place % 5))
        site.run("import", *[DATA / "irma/images" / row["file"] for row in rows], "--codes", codes)
        site.python("Image.objects.update(screened=True)")
        site.add_users(admin="admin")
        site.serve()
        for monitor, size in SIZES.items():
            page = signed_in_page(browser, site.url, "admin", size)
            for name in visit_all(page):
                if options.screenshots:
                    page.screenshot(path=options.screenshots / f"{name}-{monitor}.png")
                faults = faults_on(page)
                visited, faulty = visited + 1, faulty + bool(faults)
                for fault in faults:
                    print(f"{name}, {monitor}: {fault}")
    print(f"{visited} screens, {faulty} with faults")
    sys.exit(bool(faulty))


if __name__ == "__main__":
    main()
