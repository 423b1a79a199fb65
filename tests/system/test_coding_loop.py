"""The product's main job, in a real browser against real processes."""

import pytest
from playwright.sync_api import expect

from coding.imaging.phantoms import CODES, phantoms
from tests.station import Station

pytestmark = pytest.mark.slow

KNEE = "1111-120-942-700"


def test_an_uploaded_image_is_coded_from_a_neighbour_and_becomes_one(deployment, open_page, tmp_path):
    folder = tmp_path / "references"
    folder.mkdir()
    references = [*phantoms(1, seed=1), *(p for p in phantoms(1, seed=2) if p.code in CODES[:2])]
    for phantom in references:
        (folder / phantom.name).write_bytes(phantom.png)
    (tmp_path / "codes.csv").write_text("".join(f"{phantom.name},{phantom.code}\n" for phantom in references))
    deployment.run("import", folder, "--codes", tmp_path / "codes.csv")
    api = deployment.add_users(admin="admin")["admin"]
    page = open_page(deployment.serve().url, "admin")

    def upload_a_knee(seed):
        knee = next(phantom for phantom in phantoms(1, seed) if phantom.code == KNEE)
        page.goto("/batches/")
        page.get_by_label("Choose files").set_input_files(
            {"name": "knee.png", "mimeType": "image/png", "buffer": knee.png}
        )
        page.wait_for_url("**/batches/*/")
        api.finished(page.url.split("/")[-2])
        return Station(page, "")

    station = upload_a_knee(3)
    first = station.current()
    expect(page.locator("#neighbours img")).to_have_count(10)
    page.wait_for_function("() => [...document.querySelectorAll('#neighbours img')].every((img) => img.naturalWidth)")
    page.click(f"#neighbours [data-code='{KNEE}'] .adopt")
    station.has_code(KNEE)
    page.get_by_label("Direction, level 3").select_option(label="7 supine")
    station.has_code("1111-127-942-700")
    page.click("#save")
    station.shows("#finished", "Nothing waits for you")
    assert api.get(f"images/{first}/").json()["code"] == "1111-127-942-700"

    station = upload_a_knee(4)
    assert station.current() != first
    assert dict(zip(station.neighbours(), station.codes("neighbours"), strict=True))[first] == "1111-127-942-700"
