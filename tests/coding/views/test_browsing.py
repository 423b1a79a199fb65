import io

from coding.imaging.phantoms import CODES
from coding.ledger.decisions import Choice, decide, undo
from coding.models import Image
from tests.readings import blank_images, read
from tests.sites import drawn

LEFT_KNEE, RIGHT_KNEE, HAND = "1111-120-942-700", "1111-120-943-700", "1111-110-414-700"


def test_the_gallery_walks_the_tree_with_counts_and_examples(site):
    left, right, _ = site.add([LEFT_KNEE, RIGHT_KNEE, HAND])
    reader = site.client("reader")

    def branches(query):
        return [(b.name, b.images, b.example) for b in reader.get(f"/gallery/?{query}").context["branches"]]

    assert [branch[:2] for branch in branches("")] == [("upper extremity (arm)", 1), ("lower extremity (leg)", 2)]
    assert branches("code=****-***-94") == [("left knee", 1, left.pk), ("right knee", 1, right.pk)]
    assert reader.get("/gallery/?code=1111-12").context["total"] == 2
    assert "no &#x27;z&#x27;" in reader.get("/gallery/?code=z").text


def test_the_demo_gives_way_to_real_images_in_the_gallery_and_on_the_dashboard(site):
    reader, client = site.user("reader"), site.client("reader")

    def shown():
        gallery = client.get("/gallery/?code=****-***-94")
        [knee] = gallery.context["branches"]
        listed = [image.pk for image in gallery.context["page"].rows]
        readings = client.get("/dashboard/").context["board"].overall.images
        return knee.images, knee.example, listed, "drawn phantoms" in gallery.text, readings

    first, second = blank_images(2, demo=True)
    for phantom in (first, second):
        read(reader, phantom, LEFT_KNEE)
    assert shown() == (2, first.pk, [first.pk, second.pk], True, 2)
    read(reader, real := blank_images(1)[0], LEFT_KNEE)
    assert shown() == (1, real.pk, [real.pk], False, 1)


def test_the_demos_codes_count_as_in_use_only_for_readers_and_until_there_are_real_ones(site):
    def in_use(role):
        results = site.client(role).get("/api/v1/scheme/search/?q=left knee").json()["results"]
        return [result["code"] for result in results if result["images"]]

    read(site.user("reader"), blank_images(1, demo=True)[0], LEFT_KNEE)
    assert (in_use("reader"), in_use("client")) == ([LEFT_KNEE], [])
    read(site.user("reader"), blank_images(1)[0], "1121-120-942-700")
    assert in_use("reader") == in_use("client") == ["1121-120-942-700"]


def test_the_dashboard_counts_accepted_suggestions_but_not_imports_or_undone_steps(site):
    site.add()
    reader = site.user("reader")
    codes = [HAND, LEFT_KNEE, HAND]
    steps = [
        decide(reader, [Choice(image.pk, code, suggested=HAND)])[0].step
        for image, code in zip(site.add(coded=False), codes, strict=True)
    ]
    undo(reader, steps[-1])
    board = site.client("reader").get("/dashboard/").context["board"]
    assert (board.done, board.total, board.overall.images, board.overall.accepted) == (5, 6, 2, 0.5)


def test_a_dropped_file_finds_similar_images_and_a_warp_without_being_stored(site):
    images = site.add(each=2)
    answer = site.client("client").post(
        "/search/", {"file": io.BytesIO(drawn(9)[CODES[1]]), "method": "idm", "options": "warp=1", "warp": images[1].pk}
    )
    assert answer.context["result"]["neighbours"][0]["code"] == CODES[1]
    assert "warped onto this image" in answer.text
    assert Image.objects.count() == len(images)
    assert "empty file" in site.client("client").post("/search/", {"file": io.BytesIO(b"")}).text


def test_a_batch_counts_codes_only_if_a_code_file_gave_some(site):
    with_codes, without = (site.add([HAND], coded=coded)[0].batch_id for coded in (True, False))
    assert "or folder names</dt><dd>1<" in site.client("admin").get(f"/batches/{with_codes}/").text
    assert "Rows taken from a code file" not in site.client("admin").get(f"/batches/{without}/").text


def test_the_list_of_batches_marks_an_erased_one(site):
    [image], admin = site.add([HAND]), site.client("admin")
    assert ">erased<" not in admin.get("/batches/").text
    admin.post(f"/batches/{image.batch_id}/erase/")
    site.work()
    assert ">erased<" in admin.get("/batches/").text


def test_pages_offer_only_what_leads_somewhere(site):
    [image], admin = site.add([HAND]), site.client("admin")
    assert f"/search/?image={image.pk}" in admin.get(f"/images/{image.pk}/").text
    assert "Code these images" in admin.get(f"/batches/{image.batch_id}/").text
    assert "Code these images" not in admin.get(f"/batches/{site.upload({'empty.png': b''}).pk}/").text


def test_what_a_user_typed_stays_text(site):
    batch = site.upload({"<script>alert(1)</script>": b""}, label="<b>ward</b>")
    page = site.client("admin").get(f"/batches/{batch.pk}/")
    assert "<script>alert" not in page.text and "<b>ward" not in page.text
    assert "default-src 'self'" in page["Content-Security-Policy"]
