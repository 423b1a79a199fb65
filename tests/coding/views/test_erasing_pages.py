import pytest

from coding.models import Image
from tests.patients import dicom, dose_report, names_left
from tests.sites import drawn

pytestmark = [pytest.mark.slow, pytest.mark.embedded_only]


@pytest.fixture
def page(site, live_server, open_page):
    site.user("admin")
    opened = open_page(live_server.url, "admin")
    opened.on("dialog", lambda dialog: dialog.accept())
    return opened


def test_an_admin_chooses_among_the_people_with_one_id(site, page):
    site.upload({"one/a.dcm": dicom("1"), "one/dose.dcm": dose_report("1")}, label="From the ward")
    for name, picture in zip(("january", "february"), drawn().values(), strict=False):
        site.upload({f"{name}/1.png": picture}, "file,finding,patient\n1.png,,1", label=name.title())
    page.goto("/erase-patient/")
    page.fill("[name=patient_id]", "1")
    page.click("text=Find the images")
    assert "more than one person" in page.inner_text("main")
    page.check("section:has-text('February') [name=group]")
    page.click("text=Erase the ticked images")
    page.wait_for_selector("text=Erased 2 images and 1 other row")
    assert names_left() == ["january/1.png"]


def test_an_admin_chooses_what_happens_to_shared_images(site, page):
    pictures = {f"{code}.png": picture for code, picture in list(drawn().items())[:3]}
    first, second = site.upload(pictures), site.upload(dict(list(pictures.items())[:2]))
    page.goto(f"/batches/{first.pk}/")
    page.click("text=Erase the batch")
    page.check("text=Keep them")
    page.click("text=Erase for good")
    page.wait_for_url(f"**/batches/{first.pk}/")
    site.work()
    page.wait_for_selector("text=2 images that another batch brought too were kept")
    assert [image.batch for image in Image.objects.kept()] == [second] * 2
