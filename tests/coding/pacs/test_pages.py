import pytest
from axe_playwright_python.sync_playwright import Axe

from coding.models import Batch, Image, PacsServer
from coding.privacy.erasing import erase_images


def serious_faults(page):
    found = Axe().run(page).response["violations"]
    return [fault["id"] for fault in found if fault["impact"] in ("serious", "critical")]


@pytest.mark.slow
def test_an_admin_sets_up_a_pacs_imports_studies_and_sends_codes_back(site, pacs, give_code, live_server, open_page):
    for number, description in enumerate(["Knee <b>left</b>", "Knee right", "Chest"]):
        pacs.add_study(f"1.2.{number}", StudyDescription=description)
    site.user("admin")
    page = open_page(live_server.url, "admin")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/pacs/")
    assert serious_faults(page) == []
    typed = {"name": "Archive", "url": f"{pacs.url}?token=hush", "username": "irma", "password": "hush"}
    for name, value in typed.items():
        page.fill(f"[name={name}]", value)
    page.press("[name=password]", "Enter")
    page.get_by_text("The address must end with its path").wait_for()
    assert [page.input_value(f"[name={name}]") for name in typed] == ["Archive", pacs.url, "irma", ""]
    assert "hush" not in page.content()
    page.fill("[name=password]", "hush")
    page.press("[name=password]", "Enter")
    page.get_by_text("The PACS answers").wait_for()

    page.fill("[name=description]", "Knee")
    page.press("[name=description]", "Enter")
    page.get_by_text("Knee <b>left</b>").wait_for()
    page.wait_for_load_state()
    assert serious_faults(page) == [] and "Zebrowood" not in page.content()
    page.check("#tick-all")
    page.get_by_text("Import the ticked studies").click()
    page.wait_for_url("**/batches/*/")
    site.work()
    page.locator("[data-finished=true]").wait_for()
    assert Image.objects.count() == 2

    give_code(Image.objects.first(), "1121-120-942-700")
    page.goto(f"/pacs/{PacsServer.objects.get().pk}/reports/")
    page.get_by_role("button", name="Send reports").click()
    page.get_by_text("waiting for a worker").wait_for()
    site.work()
    page.get_by_role("button", name="Send reports").wait_for()
    assert page.locator("td.number").all_inner_texts() == ["1", "0", "0", "0", "0"] and len(pacs.posted) == 1
    assert serious_faults(page) == []

    pacs.fail("POST", 403, times=1)
    erase_images(None, Image.objects.all())
    site.idle()
    page.reload()
    page.get_by_text("1 withdrawal is waiting").wait_for()
    assert serious_faults(page) == []
    page.get_by_role("button", name="Try again now").click()
    page.get_by_text("being tried again").wait_for()
    site.work()
    assert len(pacs.posted) == 2

    page.get_by_role("link", name="Settings").click()
    page.get_by_role("button", name="Test the connection").click()
    page.get_by_text("The PACS answers").wait_for()
    page.get_by_text("Remove this PACS").click()
    page.wait_for_url("**/pacs/")
    assert not PacsServer.objects.exists()


def test_a_mistake_in_a_form_is_named_and_the_password_not_repeated(site, server):
    admin, back = site.client("admin"), {"HTTP_REFERER": "http://testserver/pacs/", "follow": True}
    twin = admin.post("/pacs/", {"name": server.name, "url": server.url, "username": "a", "password": "hush"}, **back)
    assert "Another PACS has this name" in twin.text and "hush" not in twin.text
    assert "No study is chosen" in admin.post(f"/pacs/{server.pk}/", {"date_from": ""}, **back).text
    assert "Studies: " in admin.post(f"/pacs/{server.pk}/", {"studies": "../.."}, **back).text
    assert "Date from: " in admin.get(f"/pacs/{server.pk}/?date_from=yesterday").text
    assert "first date is after" in admin.get(f"/pacs/{server.pk}/?date_from=2024-02-01&date_to=2024-01-01").text


def test_a_refused_change_keeps_what_was_typed_and_the_page_names_what_is_stored(site, server):
    typed = {"name": "Renamed", "url": "irma:hush@pacs/web", "forget_credentials": "true"}
    text = site.client("admin").post(f"/pacs/{server.pk}/settings/", typed).text
    assert 'value="Renamed"' in text and 'value="pacs/web"' in text and " checked" in text
    assert "<h1>Archive</h1>" in text and "hush" not in text


def test_each_form_sent_twice_does_its_work_once(site, pacs):
    def twice(address, **fields):
        first, second = (site.client("admin").post(address, fields)["Location"] for _ in range(2))
        assert first == second
        return first

    pacs.add_study("1.2")
    root = twice("/pacs/", name="Archive", url=pacs.url, token="hush")
    twice(root, studies="1.2")
    assert Batch.objects.count() == PacsServer.objects.count() == 1
    site.work()
    twice(f"{root}remove/")
