from coding.ledger.decisions import Choice, decide
from coding.models import How, Image
from coding.privacy import erasing
from coding.review import recent_steps
from tests.readings import CHEST, LEFT, RIGHT, blank_images, codes_of, read


def test_a_reader_finds_their_own_steps_and_undoes_what_still_stands(site):
    reader, client, (single, *group) = site.user("reader"), site.client("reader"), blank_images(4)
    read(reader, single, CHEST)
    step = decide(reader, [Choice(image.pk, LEFT, how=How.BULK) for image in group])[0].step
    read(site.user("reviewer"), group[0], RIGHT)
    assert "Undo for 2 of them" in client.get("/steps/").text
    site.client("reader", "second-reader").post(f"/review/steps/{step}/undo/")
    assert codes_of(*group) == [RIGHT, LEFT, LEFT]
    erasing.erase_images(site.user("admin"), Image.objects.filter(pk=single.pk))
    page = client.post(f"/review/steps/{step}/undo/", follow=True)
    assert codes_of(*group) == [RIGHT, "", ""]
    shown = [(each.images, each.standing, each.undone, len(each.examples)) for each in page.context["steps"]]
    assert shown == [(3, 0, 2, 3), (1, 0, 0, 0)]


def test_paging_reaches_every_step_once_however_many_codes_were_imported_between(site, monkeypatch):
    monkeypatch.setattr(recent_steps, "STEPS_SHOWN", 2)
    monkeypatch.setattr(recent_steps, "DECISIONS_SEARCHED", 4)
    admin, made = site.user("admin"), []
    for size, how in [(1, How.MENUS), (9, How.IMPORT), (6, How.BULK), (1, How.MENUS), (2, How.BULK), (1, How.MENUS)]:
        step = decide(admin, [Choice(image.pk, LEFT, how=how) for image in blank_images(size)])[0].step
        made += [step] * (how != How.IMPORT)
    found, before = recent_steps.recent_steps(admin)
    while before:
        more, before = recent_steps.recent_steps(admin, before)
        found += more
    assert [step.id for step in found] == made[::-1]
