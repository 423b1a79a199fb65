"""Two readers at their screens, on PostgreSQL with Celery."""

import pytest

from coding.imaging.phantoms import phantoms
from tests.station import Station

pytestmark = pytest.mark.slow

KNEE, OTHER_KNEE = "1111-120-942-700", "1111-120-943-700"


def test_two_readers_share_a_batch_and_each_undoes_only_their_own_step(scaled, open_page):
    api = scaled.add_users(admin="admin", one="reader", two="reader")["admin"]
    scaled.serve()
    files = [("file", (phantom.name, phantom.png)) for phantom in [*phantoms(1, seed=1)][:4]]
    api.finished(api.post("batches/", files=files).json()["id"])
    one = Station(open_page(scaled.url, "one"))
    first = one.current()
    two = Station(open_page(scaled.url, "two"))
    second = two.current()
    assert first != second

    one.press("e", *KNEE, "Enter")
    two.press("e", *OTHER_KNEE, "Enter")
    assert len({first, second, one.current(first), two.current(second)}) == 4
    one.press("u")
    one.shows("#status", f"Undone: image {first}")
    assert {image["id"]: image["code"] for image in api.every("images/?state=coded")} == {second: OTHER_KNEE}

    two.page.goto(f"/code/?image={first}")
    two.shows("#badges", "open elsewhere")
    assert two.current() == one.current() == first
    two.press("e", *OTHER_KNEE, "Enter")
    two.current(first)
    one.press("e", *KNEE, "Enter")
    one.shows("#alerts", "Theirs: right knee")
    assert api.get(f"images/{first}/").json()["code"] == OTHER_KNEE
    one.forgive_failed_requests()
