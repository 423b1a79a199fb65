import pytest

from coding.ledger.decisions import undo
from coding.ledger.history import history_of
from coding.models import DecisionKind, How, Site
from coding.review import tracing
from tests.readings import CHEST, LATERAL, LEFT, RIGHT, blank_images, codes_of, post, read, read_everything_twice


@pytest.fixture
def chain(site):
    """Four images, each of which adopted LEFT from the one before."""
    images = blank_images(4)
    for source, image in zip([None, *images], images, strict=False):
        read(site.user("reader"), image, LEFT, source)
    return images


def misled(site, image):
    return [follower.image_id for follower in tracing.misled_by(image, site.user("reviewer"))]


def test_a_correction_offers_the_whole_chain_and_one_undo_takes_the_reopening_back(site, chain):
    client, root = site.client("reviewer"), chain[0]
    page = client.post(f"/images/{root.pk}/correct/", {"typed": RIGHT, "replaces": LEFT}, follow=True).text
    assert "3 images still have the old code of image" in page
    assert f"/images/{root.pk}/trace/" in client.get("/review/corrections/").text
    followers = client.get(f"/api/v1/images/{root.pk}/followers/").json()["results"]
    assert [(f["image_id"], f["depth"]) for f in followers] == [(chain[n].pk, n) for n in (1, 2, 3)]
    step = post(client, f"images/{root.pk}/followers/reopen/").json()["step"]
    assert codes_of(*chain) == [RIGHT, "", "", ""]
    assert tracing.corrections_with_followers(site.user("reviewer")) == []
    client.post(f"/review/steps/{step}/undo/")
    assert codes_of(*chain) == [RIGHT, LEFT, LEFT, LEFT]


def test_the_chain_goes_on_through_an_image_that_was_mended_but_not_from_its_new_code(site, chain):
    reviewer, [later] = site.user("reviewer"), blank_images(1)
    read(reviewer, chain[1], LATERAL)
    read(reviewer, later, LATERAL, chain[1])
    read(reviewer, chain[0], RIGHT)
    assert misled(site, chain[0]) == [chain[2].pk, chain[3].pk]


def test_what_was_confirmed_undone_or_adopted_after_the_correction_is_not_misled(site, chain):
    reviewer, (undone, later) = site.user("reviewer"), blank_images(2)
    undo(reviewer, read(reviewer, undone, LEFT, chain[0]).step)
    read(reviewer, chain[3], LEFT, kind=DecisionKind.CONFIRMATION)
    assert misled(site, chain[0]) == []
    read(reviewer, chain[0], RIGHT)
    read(reviewer, later, RIGHT, chain[0])
    assert misled(site, chain[0]) == [chain[1].pk, chain[2].pk]
    assert later.pk in [follower.image_id for follower in tracing.followers_of(chain[0], reviewer)]


def test_a_mirrored_adoption_is_traced_and_a_circle_ends(site, chain):
    reviewer, [mirrored] = site.user("reviewer"), blank_images(1)
    read(reviewer, mirrored, RIGHT, chain[3])
    read(reviewer, chain[1], LEFT, chain[3])
    read(reviewer, chain[0], LATERAL)
    assert sorted(misled(site, chain[0])) == [image.pk for image in [*chain[1:], mirrored]]


def test_a_trace_gives_no_first_reading_away_but_lists_what_two_readers_agreed_on(site):
    reader, reviewer, (root, pending, agreed, follower) = site.user("reader"), site.user("reviewer"), blank_images(4)
    read(reader, root, LEFT)
    read_everything_twice()
    read(reader, pending, LEFT, root)
    read(reader, agreed, LEFT, root)
    read(site.user("reader", "second-reader"), agreed, LEFT)
    read(reviewer, root, RIGHT)
    assert [(f.image_id, f.read_twice) for f in tracing.followers_of(root, reviewer)] == [(agreed.pk, True)]
    Site.write(second_reading_share=0)
    read(reader, follower, LEFT, pending, how=How.PREVIOUS)
    assert list(tracing.followers_of(pending, reviewer)) == []


def test_only_the_ticked_followers_are_reopened(site, chain):
    client, [stranger] = site.client("reviewer"), blank_images(1)
    read(site.user("reader"), stranger, LEFT)
    assert client.post(f"/images/{chain[0].pk}/trace/").status_code == 400
    client.post(f"/images/{chain[0].pk}/trace/", {"images": [chain[2].pk, stranger.pk]})
    assert codes_of(*chain, stranger) == [LEFT, LEFT, "", LEFT, LEFT]


@pytest.mark.parametrize(
    ("how", "code", "is_listed", "is_misled"),
    [
        (How.WORDS, CHEST, False, False),
        (How.WORDS, LEFT, False, False),
        (How.MENUS, "1111-120-441-700", False, False),  # Another part of the body.
        (How.MENUS, "1111-220-942-700", True, False),  # The reader changed the very axis that was wrong.
        (How.MENUS, "1121-120-942-700", True, True),
    ],
)
def test_only_a_code_that_came_from_an_image_is_traced_and_credited_to_it(site, how, code, is_listed, is_misled):
    reader, reviewer, (source, image) = site.user("reader"), site.user("reviewer"), blank_images(2)
    read(reader, source, LEFT)
    read(reader, image, code, source, how=how)
    read(reviewer, source, LATERAL)
    assert [follower.outdated for follower in tracing.followers_of(source, reviewer)] == [is_misled] * is_listed
    assert history_of(image, reader)[0].adopted_from == (source.pk if is_listed else None)
