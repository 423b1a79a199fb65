"""A row reaches only the image that it means, through every door."""

import io
import zipfile
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl import Workbook

from coding.imaging.phantoms import CODES
from coding.ingest import batches
from coding.ingest.code_files import CodeRow
from coding.ingest.row_matching import Matcher
from coding.models import Batch, ErasedNamesake, Image, Source
from coding.privacy.erasing import erase_images, start_erasing_batch
from coding.storage import files
from coding.text import name_matching
from tests.sites import drawn

KNEE, CHEST = "1121-120-942-700", "1123-127-500-000"


def picture(number):
    return drawn()[CODES[number]]


def listing(*names, code=KNEE):
    return "\n".join(["file,code", *(f"{name},{code}" for name in names)]).encode()


def zipped(contents):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return packed.getvalue()


def written(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def by_command(site, paths, codes=None):
    batch = batches.batch_for_command(paths, codes)
    batches.add_paths(batch, paths, codes)
    batches.close(batch)
    site.work()
    return Batch.objects.get(pk=batch.pk)


def by_api(site, contents):
    sent = {"file": [SimpleUploadedFile("file", content) for content in contents.values()], "path": list(contents)}
    answer = site.client("admin").post("/api/v1/batches/", sent).json()
    site.work()
    return Batch.objects.get(pk=answer["id"])


@pytest.fixture(params=["api", "api zip", "command", "command zip"])
def bring(request, site, tmp_path):
    def through_the_door(contents):
        contents = {"all.zip": zipped(contents)} if "zip" in request.param else contents
        if "api" in request.param:
            return by_api(site, contents)
        return by_command(site, [written(tmp_path / "in", contents)])

    return through_the_door


def code_of(name):
    return Source.objects.filter(name__endswith=name, image__isnull=False, kind="file").first().image.code


def reason_of(name):
    return Source.objects.get(name__endswith=name).reason


def test_a_row_stays_in_its_code_files_folder(bring):
    batch = bring(
        {
            **{"A/k1.png": picture(0), "A/deep/k1.png": picture(1), "A/codes.csv": listing("k3.png", "k1.png")},
            **{"B/k3.png": picture(2), "B/k1.png": picture(3), "B/codes.csv": listing("k9.png", "k1", code=CHEST)},
        }
    )
    assert [code_of(name) for name in ("A/k1.png", "deep/k1.png", "B/k3.png", "B/k1.png")] == [KNEE, "", "", CHEST]
    assert "own folder has no file" in reason_of("A/codes.csv:2")
    assert reason_of("B/codes.csv:2") == "no file has this name"
    assert batch.counts == {"imported": 4, "skipped": 2, "coded": 2}
    assert list(files.names_in("incoming")) == []


def test_a_row_leaves_its_folder_only_by_naming_the_other(bring):
    images = {f"{folder}/images/{n}.png": picture(n) for n, folder in enumerate("ABBBB")}
    rows = listing("0.png", "1.png", "images/2.png", "B/images/3.png", "..\\..\\B\\images\\4.png")
    bring({**images, "A/labels/codes.csv": rows, "A/labels/README.txt": b"Our labels."})
    assert [code_of(name) for name in images] == [KNEE, "", "", KNEE, KNEE]


@pytest.mark.parametrize(("folder", "code"), [("february", ""), ("Annotations/v2", KNEE)])
def test_only_a_folder_for_lists_describes_the_folders_beside_it(bring, folder, code):
    bring({"january/7.png": picture(0), "january/8.png": picture(1), f"{folder}/c.csv": listing("7", "january/8")})
    assert (code_of("7.png"), code_of("8.png")) == (code, KNEE)


def test_a_folder_chosen_in_the_browser_keeps_its_code_files_apart(site, live_server, open_page, tmp_path):
    contents = {"A/k1.png": picture(0), "A/codes.csv": listing("k3", "k1"), "B/k3.png": picture(1)}
    folder = written(tmp_path / "drop", {**contents, "B/codes.csv": listing("k1")})
    site.user("admin")
    page = open_page(live_server.url, "admin")
    page.goto("/batches/")
    page.get_by_label("Choose a folder").set_input_files(folder)
    page.wait_for_selector("#progress")
    site.work()
    page.get_by_role("cell", name="drop/A/codes.csv:2").wait_for()
    assert page.get_by_role("cell", name="drop/B/codes.csv:2").count() == 1
    assert (code_of("A/k1.png"), code_of("B/k3.png")) == (KNEE, "")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo this code file").click()
    page.get_by_text("Undoing a code file").wait_for()
    site.work()
    page.get_by_text("1 code taken back").wait_for()
    assert code_of("A/k1.png") == ""


def test_a_code_file_given_later_keeps_to_its_folder_too(site, tmp_path):
    written(tmp_path, {"A/k1.png": picture(0), "B/k3.png": picture(1), "A/codes.csv": listing("k3.png", "k1.png")})
    by_command(site, [tmp_path / "A/k1.png", tmp_path / "B"])
    by_command(site, [], tmp_path / "A/codes.csv")
    assert (code_of("A/k1.png"), code_of("B/k3.png")) == (KNEE, "")
    by_api(site, {"A/codes.csv": listing("k3.png", "k1.png", code=CHEST), "A/.DS_Store": b"\0\0"})
    assert (code_of("A/k1.png"), code_of("B/k3.png")) == (CHEST, "")


def test_a_row_for_a_file_beside_its_list_that_was_never_imported_reaches_no_namesake(site, tmp_path):
    written(tmp_path, {"january/7.png": picture(0), "february/7.png": picture(1), "february/c.csv": listing("7.png")})
    by_command(site, [tmp_path / "january"])
    by_command(site, [], tmp_path / "february/c.csv")
    assert code_of("january/7.png") == ""


def test_the_list_that_the_command_names_is_the_only_one_and_may_lie_anywhere(site, tmp_path):
    contents = {"x/a/1.png": picture(0), "y/2.png": picture(1), "y/3.png": picture(2), "y/old.csv": listing("3")}
    written(tmp_path, {**contents, "x/codes.csv": listing("1", "2")})
    by_command(site, [tmp_path / "x/a", tmp_path / "y"], tmp_path / "x/codes.csv")
    assert [code_of(f"{n}.png") for n in (1, 2, 3)] == [KNEE, KNEE, ""]
    assert "--codes names another" in reason_of("old.csv")
    written(tmp_path, {"y/sent by post/list.csv": listing("3")})
    by_command(site, [tmp_path / "y"], tmp_path / "y/sent by post/list.csv")
    assert code_of("3.png") == KNEE


def test_an_archive_named_by_a_relative_path_lies_where_it_lies(site, tmp_path, monkeypatch):
    written(tmp_path, {"A/x.zip": zipped({"1.png": picture(0)}), "B/2.png": picture(1), "A/c.csv": listing("1", "2")})
    monkeypatch.chdir(tmp_path)
    by_command(site, [Path("A"), Path("B")])
    assert (code_of("1.png"), code_of("2.png")) == (KNEE, "")


@pytest.mark.parametrize("january", ["january/7.png", "7.png"])
@pytest.mark.parametrize("february", [b"", b"<html>Not found</html>", picture(1)[:200], picture(1)], ids=len)
def test_a_namesake_in_another_batch_makes_a_row_ambiguous_whatever_became_of_it(site, january, february):
    image = site.upload({january: picture(0)}, f"7.png,{CHEST}").images.get()
    site.upload({"february/7.png": february})
    assert "matches 2 files" in site.upload({}, f"7.png,{KNEE}").sources.get().reason
    assert Image.objects.get(pk=image.pk).code == CHEST


def test_notes_duplicates_mended_files_and_the_demo_are_no_namesakes(site):
    site.upload({"a/7.png": b"", "a/7.json": b"{}"})
    site.upload({"a/7.png": picture(0), "copy/7.png": picture(0)})
    demo = site.upload({"7.png": picture(1), "8.png": picture(2)})
    Batch.objects.filter(pk=demo.pk).update(origin="demo")
    site.upload({}, f"7,{KNEE}\n8,{KNEE}")
    assert list(Image.objects.order_by("id").values_list("code", flat=True)) == [KNEE, "", ""]


def test_a_row_for_an_erased_file_does_not_fall_on_its_namesake(site):
    def erase(batch):
        start_erasing_batch(None, batch, "keep")
        site.work()

    january = site.upload({"january/x/7.png": picture(0)})
    erase(site.upload({"january/x/7.png": picture(0), "only.png": picture(2)}))
    assert not ErasedNamesake.objects.exists()
    erase(site.upload({"february/x/7.png": picture(1)}))
    for name in ("7.png", "x/7.png"):
        assert "was erased" in site.upload({}, f"{name},{KNEE}").sources.get().reason
    assert code_of("7.png") == ""
    site.upload({}, f"january/x/7.png,{KNEE}")
    assert code_of("7.png") == KNEE
    erase(january)
    assert not ErasedNamesake.objects.exists()


def test_an_erased_image_counts_as_a_namesake_until_the_image_comes_with_its_code_file(site):
    site.upload({"7.png": picture(0)})
    erase_images(None, site.upload({"7.png": picture(1)}).images.all())
    assert "was erased" in site.upload({}, f"7.png,{KNEE}").sources.get().reason
    site.upload({"7.png": picture(0)}, f"7.png,{KNEE}")
    assert code_of("7.png") == KNEE


def test_only_lists_of_codes_are_taken_for_code_files(bring):
    workbook, saved = Workbook(), io.BytesIO()
    workbook.active.append(["2.png", KNEE])
    workbook.save(saved)
    strays = {
        "README.txt": f"About\nThe list has rows like\n3.png {CHEST}\nand so on.\nAsk us.".encode(),
        "billing.csv": b"file,code\n3.png,71020\n",
        "sizes.csv": b"file,width\n3.png,512\n",
        "3.txt": b"0 0.5 0.5 0.1 0.1\n",
        "__MACOSX/._codes.csv": b"\0\5\x16\7",
    }
    lists = {"codes.txt": f"1.png {KNEE}".encode(), "more.xlsx": saved.getvalue()}
    batch = bring(
        {"1.png": picture(1), "2.png": picture(2), "3.png": picture(3), "4.csv": picture(4), **lists, **strays}
    )
    assert [code_of(f"{n}.png") for n in (1, 2, 3)] == [KNEE, KNEE, ""]
    assert batch.counts == {"imported": 4, "skipped": len(strays), "coded": 2}
    assert "not used as a code file: found neither" in reason_of("sizes.csv")


@pytest.mark.parametrize("row", ["IM1", "p{}/IM1", "elsewhere{}/IM1"])
@pytest.mark.parametrize("file", ["export/p{}/IM1", "IM1"])
def test_the_work_grows_with_the_rows_when_all_files_have_one_name(site, monkeypatch, row, file):
    count, calls, parts = 300, [], name_matching._parts
    batch = batches.open_batch("upload", None)
    Source.objects.bulk_create(
        batches.new_source(file.format(n), upload=str(n), batch=batch, status="failed") for n in range(count)
    )
    monkeypatch.setattr(name_matching, "_parts", lambda path: calls.append(1) or parts(path))
    lists = [batches.new_source(name) for name in ("codes.csv", "export/codes.csv")]
    matcher, rows = Matcher(batch, lists), [CodeRow(n, row.format(n), KNEE, None, None, None) for n in range(count)]
    assert [len(list(matcher.match(source, rows, True))) for source in lists] == [count, count]
    assert len(calls) < 60 * count
