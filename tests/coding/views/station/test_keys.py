import numpy as np
import pytest
from playwright.sync_api import expect
from pydicom.uid import generate_uid

from coding.models import Decision, Image, LocalTerm, Site, Skip
from retrieval.scheme import official_scheme
from testbed.dicom_factory import make_dicom

pytestmark = pytest.mark.slow

KNEE, OTHER_KNEE, CHEST, SKULL = "1111-120-942-700", "1111-120-943-700", "1113-110-500-000", "1111-120-200-700"


def raw_key(station, key, code, kinds=("keyDown", "keyUp"), **more):
    """As another layout, or a held key, reports it."""
    session = station.page.context.new_cdp_session(station.page)
    for kind in kinds:
        session.send("Input.dispatchKeyEvent", {"type": kind, "key": key, "code": code, **more})


def test_each_single_key_saves_what_stands_beside_it_and_records_how(site, sit_down):
    knee, *_ = site.add([KNEE, CHEST, SKULL])
    site.add([KNEE], each=5, coded=False)
    station = sit_down()
    station.current()
    assert station.codes("suggestions")[0] == KNEE
    saved = station.decide("Enter")
    assert (saved.code, saved.how, saved.suggested, saved.adopted_from) == (KNEE, "suggestion", KNEE, knee)

    station.current()
    best = station.codes("suggestions")[0]
    assert station.decide("o").code == official_scheme().mirror(best) != best

    station.current()
    best, second = station.codes("suggestions")[:2]
    saved = station.decide("j")
    assert (saved.code, saved.how, saved.suggested) == (second, "suggestion", best)

    station.current()
    neighbour, code = station.neighbours()[3], station.codes("neighbours")[3]
    adopting = station.decide("4")
    assert (adopting.code, adopting.how, adopting.adopted_from_id) == (code, "neighbour", neighbour)

    saved = station.decide("p")
    assert (saved.code, saved.how, saved.adopted_from_id) == (code, "previous", adopting.image_id)
    station.shows("#finished", "Nothing waits for you")


def test_the_other_side_s_button_names_only_what_changes(site, sit_down):
    site.add([KNEE], coded=False)
    station = sit_down()
    station.current()
    for code, changed in ((KNEE, "right knee"), ("1123-211-500-000", "left-right"), (CHEST, "Other side")):
        station.page.fill("#typed", code)
        expect(station.page.locator("#other-side span")).to_have_text(changed)


def test_menus_offer_only_valid_children_and_keep_in_step_with_a_typed_code(site, sit_down):
    LocalTerm.objects.create(kind="entry", axis="anatomy", path="94z", text="knee prosthesis")
    LocalTerm.objects.create(kind="guidance", axis="anatomy", path="94", text="Go by the <i>marker</i>.")
    Site.write(scheme_change=1)
    site.add([KNEE], coded=False)
    station = sit_down()
    page = station.page
    station.current()
    station.press("Enter")
    station.shows("#status", "no code to save")

    station.press("e")
    page.keyboard.type("1111 120 9y")
    station.press("Enter")
    station.shows("#guidance", 'The anatomy axis has no "y" after "9"')
    station.press("Backspace", *"4Z700")
    station.shows("#guidance", "Uses one of this site's own codes. Go by the <i>marker</i>.")
    level = page.get_by_label("Anatomy, level 3")
    expect(level).to_have_value("z")
    official = [f"{entry.path[-1]} {entry.name}" for entry in official_scheme().children("anatomy", "94")]
    assert level.locator("option").all_inner_texts() == [*official, "z knee prosthesis (own code)"]

    page.get_by_label("Anatomy, level 1").select_option("5")
    station.has_code("1111-120-500-700")
    # The padding zeros and the letter are characters of the axes, not the tenth neighbour or a command.
    station.press("Escape", *"b000", *"d4a0", *"a9")
    station.has_code("1111-4a0-900-000")
    assert not Decision.objects.exists()
    saved = station.decide(*"42", "Enter")
    assert (saved.code, saved.how, saved.suggested) == ("1111-4a0-942-000", "menus", "")


def test_one_axis_is_adopted_from_a_neighbour_by_keys_or_by_mouse(site, sit_down):
    _, chest = site.add([KNEE, CHEST])
    site.add([KNEE], coded=False)
    station = sit_down()
    station.current()
    station.press("n", "1", "Shift+D", "2")
    station.has_code("1111-110-942-700")
    station.page.click(f"[data-image='{chest.pk}'] [data-part=technique]")
    saved = station.decide("Enter")
    assert (saved.code, saved.how, saved.adopted_from_id) == ("1113-110-942-700", "menus", chest.pk)


def test_words_find_a_code_and_no_key_fires_while_typing(site, sit_down):
    site.add([CHEST])
    first, *_ = site.add([KNEE, SKULL, CHEST], coded=False)
    station = sit_down()
    station.current()
    station.page.keyboard.type(" 1 jops? uxq")
    station.shows("#found", "No code fits")
    station.press("Enter", "Escape")
    station.page.keyboard.type("/left knee lat")
    station.page.wait_for_selector("#found[data-text='left knee lat']")
    assert station.current() == first.pk
    found = station.codes("found")[1]
    saved = station.decide("ArrowDown", "Enter")
    assert (saved.code, saved.how, "-942-" in found) == (found, "words", True)

    saved = station.decide("x", *"1 jos", "Enter")
    assert (saved.kind, saved.note) == ("uncodable", "1 jos")
    station.current()
    station.press("f", "Enter")
    station.shows("#status", "flagged")
    saved = station.decide("q", *"Side?", "Enter")
    assert (saved.kind, saved.note, saved.image.flag) == ("question", "Side?", "reader")


def test_keys_work_on_other_layouts(site, sit_down):
    site.add([KNEE, CHEST])
    images = site.add([SKULL], each=4, coded=False)
    station = sit_down()
    for image, (key, more) in zip(images, [("é", {}), ("2", {"modifiers": 8})], strict=False):  # AZERTY
        assert station.current(image.pk - 1) == image.pk
        neighbour = station.neighbours()[1]
        raw_key(station, key, "Digit2", **more)
        assert station.decision_on(image.pk).adopted_from_id == neighbour
    assert station.current(images[1].pk) == images[2].pk

    raw_key(station, "/", "Digit7", modifiers=8)  # German
    expect(station.page.locator("#words")).to_be_focused()
    station.press("Escape")
    raw_key(station, "~", "Digit2", modifiers=3)  # AltGr on AZERTY
    raw_key(station, "ś", "KeyS", modifiers=3)  # and on Polish
    raw_key(station, "?", "KeyW", modifiers=3)  # and on Brazilian
    expect(station.page.locator("#help-dialog")).to_be_visible()
    station.press("Escape")
    assert (station.current(), Skip.objects.count()) == (images[2].pk, 0)

    raw_key(station, "\N{CYRILLIC SMALL LETTER YERU}", "KeyS")
    assert station.current(images[2].pk) == images[3].pk
    assert Skip.objects.get().image == images[2]


@pytest.mark.parametrize("says_so", [True, False])
def test_a_held_key_codes_one_image(site, sit_down, says_so):
    site.add([KNEE])
    first, second, _ = site.add([KNEE], each=3, coded=False)
    station = sit_down()
    station.current()
    raw_key(station, "Enter", "Enter", ["keyDown"])
    while station.page.get_attribute("main", "data-settled") != str(second.pk):
        raw_key(station, "Enter", "Enter", ["keyDown"], autoRepeat=says_so)
    raw_key(station, "Enter", "Enter", ["keyDown", "keyDown", "keyUp"], autoRepeat=says_so)
    assert station.decide("x", "a", "Enter").image_id == second.pk
    assert list(Decision.objects.filter(kind="code", reader__role="reader").values_list("image")) == [(first.pk,)]


def test_several_steps_are_undone_in_turn_even_after_a_reload(site, sit_down):
    site.add([KNEE])
    first, second, third, fourth = (image.pk for image in site.add([KNEE], each=4, coded=False))
    station = sit_down()
    station.decide("Enter")
    station.current(first)
    station.press("s")
    station.current(second)
    station.decide("1")
    assert station.current(third) == fourth
    station.press("u")
    assert station.current(fourth) == third
    station.page.reload()
    station.current()
    station.press("Control+z", "u")
    station.shows("#status", f"Undone: image {first}")
    assert station.current() == first
    assert (Image.objects.filter(state="uncoded").count(), Skip.objects.count()) == (4, 0)
    station.press("u")
    station.shows("#status", "nothing to undo")
    assert [station.decide("Enter").image_id for _ in range(4)] == [first, second, third, fourth]


def test_a_series_is_one_step_and_its_slices_do_not_come_up_again(site, sit_down):
    chance, tags = np.random.default_rng(0), {"Modality": "CT", "SeriesInstanceUID": generate_uid()}
    site.upload({f"{n}.dcm": make_dicom(chance.integers(0, 999, (32, 32), np.uint16), **tags) for n in range(3)})
    [radiograph] = site.add([KNEE], coded=False)
    station = sit_down()
    first = station.current()
    station.press("e", *"1410300200000", "Escape", "g")
    station.shows("#series-dialog", "2 other slices")
    station.press("Enter")
    assert station.current(first) == radiograph.pk
    assert Image.objects.filter(code="1410-300-200-000").count() == 3
    expect(station.page.locator("#series")).to_be_hidden()
    station.press("u")
    assert station.current(radiograph.pk) == first
    assert not Image.objects.references().exists()


def test_an_image_is_opened_to_correct_it_and_skipped_ones_come_back(site, sit_down):
    [coded], [waiting] = site.add([KNEE]), site.add([SKULL], coded=False)
    station = sit_down(f"image={coded.pk}")
    assert station.current() == coded.pk
    station.has_code(KNEE)
    assert station.decide("o").code == OTHER_KNEE
    assert station.current(coded.pk) == waiting.pk
    station.press("s")
    station.page.get_by_role("button", name="Bring back 1 skipped image").click()
    assert station.current() == waiting.pk
