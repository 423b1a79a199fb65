import io

import pytest
from django.core.management import CommandError, call_command

from coding.jobs.queue import due_jobs
from coding.jobs.running import run_next
from coding.models import Image, Release
from coding.privacy import screening
from tests.hidden_names import HIDING_PLACES, writing
from tests.keeping import KNEE, table


@pytest.fixture
def named(site):
    """A reference with a name in it, which has not been screened."""
    site.upload({"named.dcm": HIDING_PLACES["under a shutter"](writing())}, f"named.dcm,{KNEE}")
    assert screening.unscreened().exists()
    return Image.objects.get()


def test_the_page_cuts_nothing_until_what_screening_finds_has_been_reviewed(site, named):
    admin = site.client("admin")

    def cut():
        admin.post("/releases/cut/", {"name": "one", "stop_if_flagged": "on"})
        assert run_next(due_jobs().filter(kind="cut_release"))

    assert 'name="stop_if_flagged" checked' in admin.get("/releases/").text
    cut()
    assert "No release was cut, because 1 reference" in admin.get("/releases/").text and not Release.objects.exists()
    screening.black_out(site.user("reviewer"), named, [(0, 0, 1, 0.15)])
    cut()
    release = Release.objects.get()
    assert len(table(release=release)) == 1 and "stop_if_flagged" not in release.card


def test_the_command_stops_only_if_asked_and_says_what_it_withholds(named):
    with pytest.raises(CommandError, match="No release was cut"):
        call_command("release", "cut", "one", "--stop-if-flagged", stderr=io.StringIO())
    call_command("release", "cut", "one", stdout=io.StringIO(), stderr=(said := io.StringIO()))
    assert "will withhold flagged references (1 so far)" in said.getvalue()
    assert "blacked out instead can only be in a later release" in said.getvalue()
    assert Release.objects.get().card["images"] == 1
