import pytest

from coding.imaging.phantoms import CODES
from coding.models import Image, State


@pytest.fixture
def images(site):
    images = site.add(CODES[:1], each=5, coded=False)
    for novelty, image in enumerate(images):
        Image.objects.filter(pk=image.pk).update(
            predicted_code=CODES[0], confidence=0.99, novelty=novelty, prediction_round=1
        )
    return [image.pk for image in images]


def offered(client):
    return [image.pk for image in client.get("/bulk/").context["images"]]


def test_only_confident_familiar_images_are_offered_least_typical_first_and_to_one_reader(site, images):
    Image.objects.filter(pk=images[0]).update(confidence=0.9)
    Image.objects.filter(pk=images[1]).update(unfamiliar=True)
    assert offered(site.client("reader")) == images[:1:-1]
    assert offered(site.client("reader", "second-reader")) == []
    assert not Image.objects.references().exists()


@pytest.mark.slow
def test_some_images_are_unticked_the_rest_confirmed_and_one_undo_takes_it_back(site, images, live_server, open_page):
    page = open_page(live_server.url, site.user("reader").username)
    page.goto("/bulk/")
    page.wait_for_selector("#confirm:enabled")
    for key in ("ArrowRight", "Space", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("text=Confirmed 4 images. 1 left")
    assert list(Image.objects.filter(state=State.UNCODED).values_list("pk", flat=True)) == [images[-2]]
    page.wait_for_load_state()
    page.keyboard.press("Backspace")
    page.wait_for_selector("text=Took back 4 images")
    assert not Image.objects.references().exists()
