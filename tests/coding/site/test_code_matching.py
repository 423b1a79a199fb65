import pytest

from coding.errors import Refused
from coding.site.code_matching import code_matcher, codes_matching
from tests.readings import CHEST, LATERAL, LEFT, RIGHT, blank_images, read


@pytest.fixture
def coded(site):
    for image, code in zip(blank_images(4), [LEFT, RIGHT, LATERAL, CHEST], strict=True):
        read(site.user("reader"), image, code)


@pytest.mark.usefixtures("coded")
def test_words_and_the_start_of_a_code_both_select_codes():
    expected = {
        "left knee": [LEFT, LATERAL],
        "Knee": [LEFT, RIGHT, LATERAL],
        "knee lat": [LATERAL],
        "skull": [],
        "1113": [CHEST],
        "****-***-943": [RIGHT],
        "2": [],
    }
    assert {text: codes_matching(text) for text in expected} == expected
    assert code_matcher("left knee", ["1121-120-942-700"])("1121-120-942-700")
    assert not code_matcher("left knee", ["1111-220-940-700"])("1111-220-940-700")
    with pytest.raises(Refused, match="No code fits"):
        codes_matching("qq zz")


@pytest.mark.usefixtures("coded")
def test_the_gallery_takes_words_and_keeps_them_in_its_tree(site):
    page = site.client("reader").get("/gallery/", {"code": "left knee"}, follow=True)
    assert [image.code for image in page.context["page"].rows] == [LEFT, LATERAL]
    assert "words=left+knee&amp;code=" in page.text
