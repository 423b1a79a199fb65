import io

import numpy as np
import PIL.Image

from coding.privacy import screening
from testbed.dicom_factory import make_dicom, with_overlay
from tests.hidden_names import body, writing
from tests.readings import post


def test_a_name_in_an_overlay_flags_the_image_until_it_is_blacked_out(site):
    image = site.upload({"a.dcm": with_overlay(make_dicom(body().astype(np.uint8)), writing() > 0.5)}).images.get()
    assert not screening.may_leave(image)
    reviewer = site.client("reviewer")
    [found] = reviewer.get("/api/v1/flagged/").json()["results"]

    def drawn():
        return np.asarray(PIL.Image.open(io.BytesIO(reviewer.get(found["overlay"]).content))) > 0

    assert found["text_views"][0]["picture"] == found["overlay"]
    assert np.array_equal(drawn(), writing() > 0.5)
    assert post(reviewer, f"images/{image.pk}/black-out/", {"boxes": found["text_boxes"]}).status_code == 204
    assert not drawn().any() and reviewer.get("/api/v1/flagged/").json()["results"] == []
