"""A folder upload and the coding loop, in Firefox."""

from contextlib import closing

import pytest

from coding.imaging.phantoms import phantoms
from coding.models import Batch, Image, Source
from testbed.deployments import wait_until
from testbed.firefox import ENTER, ESCAPE, Firefox

pytestmark = pytest.mark.slow

KNEE = "1111-120-942-700"


@pytest.fixture
def firefox(site, live_server, tmp_path):
    with closing(Firefox(tmp_path / "profile")) as browser:
        browser.sign_in(live_server.url, site.user("admin").username)
        yield browser


def test_a_folder_is_uploaded_and_its_images_are_coded_by_keys(site, live_server, firefox, tmp_path):
    site.add([KNEE])
    folder = tmp_path / "ward"
    (folder / "monday").mkdir(parents=True)
    names = ["ward/a.png", "ward/monday/b.png", "ward/monday/c.png"]
    for seed, name in enumerate(names, 10):
        (tmp_path / name).write_bytes(next(phantom.png for phantom in phantoms(1, seed) if phantom.code == KNEE))
    firefox.goto(f"{live_server.url}/batches/")
    firefox.choose_folder("input[webkitdirectory]", folder)
    wait_until(lambda: Batch.objects.filter(closed=True).count() == 2, 60)
    site.work()
    sources = Source.objects.filter(batch=Batch.objects.latest("id"), status="imported")
    assert sorted(sources.values_list("name", flat=True)) == names
    first, second, third = sorted(sources.values_list("image", flat=True))

    def on(image, *keys):
        firefox.find(f"[data-settled='{image}']")
        firefox.press(*keys)

    firefox.goto(f"{live_server.url}/code/?order=arrival")
    on(first, ENTER)
    on(second, *"ic1")
    firefox.find("#other-pane:not([hidden])")
    assert (
        firefox.evaluate(
            "new Set(document.querySelector('canvas').getContext('2d').getImageData(0, 200, 300, 1).data).size"
        )
        > 2
    )
    firefox.press(ESCAPE, "1")
    on(third, "u")
    on(second, *"a94d230", ENTER)
    on(third, *" right knee")
    found = firefox.attribute("#found[data-text='right knee'] li", "data-code")
    firefox.press(ENTER)
    firefox.find("#finished:not([hidden])")
    codes = Image.objects.filter(pk__gte=first).order_by("id").values_list("code", flat=True)
    assert list(codes) == [KNEE, "1111-230-940-700", found]
