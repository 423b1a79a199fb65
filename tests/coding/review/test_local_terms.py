import pytest

from coding.errors import Conflict, Refused
from coding.models import Batch, Image, LocalTerm, Release, ReleasedImage, Suspect
from coding.review.local_terms import add_term, remove_term
from coding.site.scheme import site_scheme
from tests.readings import LEFT, blank_images, post, read, read_everything_twice

OWN = "1111-120-9z0-700"


@pytest.fixture
def entry(site):
    return add_term(site.user("admin"), "entry", "anatomy", " 9Z ", "amputation  stump")


def test_an_entry_a_synonym_and_guidance_count_at_once(site, entry):
    client = site.client("admin")
    client.post("/own-codes/", {"kind": "synonym", "axis": "anatomy", "path": "9z", "text": "residuum"})
    post(client, "local-terms/", {"kind": "guidance", "axis": "anatomy", "path": "9z", "text": "Either side."})
    described = site_scheme().describe(OWN)
    assert described["local"] and described["guidance"] == ["Either side."] and "amputation stump" in described["title"]
    assert "-9z0-" in client.get("/api/v1/scheme/search/?q=residuum").json()["results"][0]["code"]
    assert add_term(None, "entry", "anatomy", "9z", "amputation stump") == entry


@pytest.mark.parametrize(
    ("kind", "axis", "path", "text", "reason"),
    [
        ("entry", "anatomy", "94", "x", "taken"),
        ("entry", "anatomy", "9z", "x", "taken"),
        ("entry", "anatomy", "90", "x", "unspecified"),
        ("entry", "anatomy", "9*", "x", "1 to 9"),
        ("entry", "anatomy", "942a", "x", "3 characters deep"),
        ("entry", "anatomy", "9y1", "x", "no entry '9y'"),
        ("entry", "anatomy", "9y", " ", "printable"),
        ("entry", "side", "9y", "x", "axis"),
        ("synonym", "anatomy", "9y", "x", "no entry"),
        ("remark", "anatomy", "94", "x", "kind"),
    ],
)
def test_what_does_not_fit_the_tree_is_refused(entry, kind, axis, path, text, reason):
    with pytest.raises(Refused, match=reason):
        add_term(None, kind, axis, path, text)


@pytest.mark.parametrize("use", ["references", "a reading", "a batch", "a release", "an entry below"])
def test_an_entry_in_use_cannot_be_removed(site, entry, use):
    [image] = blank_images(1)
    if use == "a reading":
        read_everything_twice()
    if use in ("references", "a reading"):
        read(site.user("reader"), image, OWN)
    elif use == "a batch":
        Batch.objects.update(fixed="****-***-9z*-***")
    elif use == "a release":
        ReleasedImage.objects.create(release=Release.objects.create(name="one"), image=image, code=OWN)
    else:
        add_term(None, "entry", "anatomy", "9z1", "left stump")
    with pytest.raises(Conflict, match=use):
        remove_term(None, entry)


def test_a_removed_entry_leaves_nothing_that_cannot_be_shown(site, entry):
    [image] = blank_images(1)
    read(site.user("reader"), image, OWN)
    read(site.user("reader"), image, LEFT)
    Image.objects.update(predicted_code=OWN)
    Suspect.objects.create(image=image, code=LEFT, suggested=OWN, score=1)
    add_term(None, "synonym", "anatomy", "9z", "residuum")
    client = site.client("admin")
    assert client.delete(f"/api/v1/local-terms/{entry.pk}/").status_code == 204
    assert not LocalTerm.objects.exists() and Image.objects.get().predicted_code == ""
    assert OWN in client.get(f"/images/{image.pk}/").text
    assert client.get("/review/suspects/").status_code == 200
    assert client.get("/own-codes/?axis=anatomy&path=9z").context["opened"] == "9"
    with pytest.raises(Conflict, match="meant 'amputation stump' in earlier decisions"):
        add_term(None, "entry", "anatomy", "9z", "something else")
