import numpy as np
import pytest

from testbed.dicom_factory import make_dicom, with_overlay
from tests.coding.views.station.test_viewer import READOUT, greys, quarters

pytestmark = pytest.mark.slow


def test_the_reader_sees_an_overlay_at_once_and_can_hide_it(site, sit_down):
    picture = make_dicom(quarters([0, 100, 200, 500], 300), PixelPaddingValue=0)
    site.upload({"a.dcm": with_overlay(picture, quarters([0, 1, 0, 0], 300))})
    station = sit_down()
    station.current()
    station.shows(READOUT, "overlay")
    assert greys(station) == pytest.approx([0, 255, 64, 255], abs=2)
    station.press("h")
    station.shows(READOUT, "overlay hidden")
    assert np.allclose(greys(station), [0, 0, 64, 255], atol=2)
