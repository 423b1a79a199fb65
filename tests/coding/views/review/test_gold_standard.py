"""From two readers' disagreement to a release, through the pages alone."""

import pytest
from playwright.sync_api import expect

from coding.models import Image, Release, State
from testbed.deployments import wait_until
from tests.readings import CHEST, codes_of

SKULL, PELVIS, SPINE = "1111-120-200-700", "1111-120-800-700", "1111-120-330-700"


def open_image(page, image):
    page.goto(f"/code/?image={image.pk}")
    page.wait_for_selector(f"[data-ready='{image.pk}']")


def becomes(image, state):
    wait_until(lambda: Image.objects.filter(pk=image.pk, state=state).exists(), 30)


def type_code(page, image, code, state):
    open_image(page, image)
    page.get_by_label("Code", exact=True).fill(code)
    expect(page.locator("#save")).to_be_enabled()
    page.keyboard.press("Enter")
    becomes(image, state)


def set_share(page, percent):
    page.goto("/review/agreement/")
    page.get_by_label("Share read twice").fill(percent)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()


@pytest.mark.slow
def test_readers_disagree_a_reviewer_rules_an_adopted_mistake_is_mended_and_a_release_is_cut(
    site, live_server, open_page
):
    site.add([SKULL, PELVIS])
    disputed, origin = site.add([PELVIS, CHEST], coded=False)
    [follower] = site.add([CHEST], coded=False)
    people = [("reader", None), ("reader", "second-reader"), ("reviewer", None), ("admin", None)]
    reader, second, reviewer, admin = (open_page(live_server.url, site.user(*who).username) for who in people)

    set_share(reviewer, "100")
    type_code(reader, disputed, SPINE, State.SECOND_READING)
    second.goto(f"/images/{disputed.pk}/")
    assert SPINE not in second.content()
    type_code(second, disputed, PELVIS, State.REVIEW)

    reviewer.goto("/review/disputes/")
    expect(reviewer.locator(".reading code")).to_have_text([SPINE, PELVIS])
    reviewer.get_by_label("A note for the readers").fill("Both hips are in the field.")
    reviewer.locator(f"button[value='{PELVIS}']").click()
    expect(reviewer.get_by_text("Nothing waits for a ruling.")).to_be_visible()
    reader.goto(f"/images/{disputed.pk}/")
    expect(reader.locator("blockquote")).to_contain_text("Both hips are in the field.")

    set_share(reviewer, "0")
    type_code(reader, origin, SPINE, State.CODED)
    open_image(second, follower)
    expect(second.locator("#neighbours > li").first).to_contain_text(SPINE)
    second.keyboard.press("1")
    becomes(follower, State.CODED)
    assert codes_of(follower) == [SPINE]

    reviewer.goto(f"/images/{origin.pk}/")
    reviewer.get_by_label("The right code").fill(CHEST)
    reviewer.keyboard.press("Enter")
    expect(reviewer.locator(".code-field output")).to_contain_text("chest")
    reviewer.keyboard.press("Enter")
    reviewer.get_by_role("link", name="Trace and reopen").click()
    expect(reviewer.get_by_role("checkbox", name=f"Image {follower.pk}")).to_be_checked()
    reviewer.get_by_role("button", name="Reopen the ticked images").click()
    expect(reviewer.get_by_text("No reference has a code adopted from this image.")).to_be_visible()

    open_image(second, follower)
    expect(second.locator("#suggestions > li").first).to_contain_text(CHEST)
    second.keyboard.press("Enter")
    becomes(follower, State.CODED)

    admin.goto("/releases/")
    admin.get_by_label("Name").fill("first")
    admin.get_by_role("button", name="Cut the release").click()
    admin.get_by_role("progressbar").wait_for()
    site.work()
    admin.get_by_role("link", name="first", exact=True).click()
    expect(admin.get_by_text("0.0% of 1 read twice")).to_be_visible()
    released = dict(Release.objects.get().images.values_list("image", "code"))
    assert [released[image.pk] for image in (disputed, origin, follower)] == [PELVIS, CHEST, CHEST]
