"""DICOM files whose stored values hold a name that the default picture does not show."""

import io
from functools import cache

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont
from pydicom import Dataset, dcmread

from coding.imaging.phantoms import CODES, draw
from testbed.dicom_factory import make_rounded_dicom as dicom

SIDE, STRIP = 384, 56
NAME_AREA = np.s_[14:36, 20:210]


@cache
def body():
    """From 0 to 255, below an empty strip."""
    picture = draw(CODES[0], 1, SIDE)
    picture = np.array(PIL.Image.fromarray(picture).resize((SIDE, SIDE)), float)
    picture[:STRIP] = 0
    return picture


def writing(text="ZEBROWOOD ANNA", at=(20, 12), size=22):
    """From 0 to 1."""
    picture = PIL.Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(picture).text(at, text, fill=255, font=ImageFont.load_default(size))
    return np.asarray(picture) / 255


def lut(first, entries):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, 16])
    item.add_new("LUTData", "OW", np.array(entries, "<u2").tobytes())
    item.ModalityLUTType = "US"
    return [item]


def with_padding(ink):
    tags = Dataset()
    tags.add_new("PixelPaddingValue", "US", 0)
    tags.add_new("PixelPaddingRangeLimit", "US", 999)
    values = np.where(np.arange(SIDE)[:, None] < STRIP, ink * 900, 1000 + body() * 10)
    file = dcmread(io.BytesIO(dicom(values)))
    file.update(tags)
    file.save_as(padded := io.BytesIO())
    return padded.getvalue()


def in_colour(ink, tint):
    return dicom(np.maximum(body(), 110)[..., None] + ink[..., None] * tint, np.uint8)


def on_frame(ink, frame, frames, strength=255, **tags):
    stack = np.stack([body()] * frames)
    stack[frame] += ink * strength
    return dicom(stack, np.uint8, **tags)


def noise(spread):
    return np.random.default_rng(0).normal(0, spread, (SIDE, SIDE))


SHUTTER = {
    "ShutterShape": "RECTANGULAR",
    "ShutterLeftVerticalEdge": 1,
    "ShutterRightVerticalEdge": SIDE,
    "ShutterUpperHorizontalEdge": STRIP,
    "ShutterLowerHorizontalEdge": SIDE,
}
FLAT_THEN_RISING = [0] * 2048 + list(range(0, 65536, 32))

HIDING_PLACES = {
    "under a shutter": lambda ink: dicom(body() * 16 + ink * 4000, **SHUTTER),
    "faint, under a shutter": lambda ink: dicom(body() * 200 + ink * 30, **SHUTTER),
    "below the window": lambda ink: dicom(
        (body() > 0) * 2048 + body() * 8 + ink * 1500, WindowCenter=3072, WindowWidth=2048
    ),
    "above the window": lambda ink: dicom(
        4095 - body() * 16 - ink * 900, WindowCenter=1500, WindowWidth=3000, PhotometricInterpretation="MONOCHROME1"
    ),
    "under a VOI LUT": lambda ink: dicom(body() * 16 + ink * 2000, VOILUTSequence=lut(0, FLAT_THEN_RISING)),
    "under a modality LUT": lambda ink: dicom(body() * 16 + ink * 2000, ModalityLUTSequence=lut(0, FLAT_THEN_RISING)),
    "in the padding range": with_padding,
    "one step of 16 bits": lambda ink: dicom(body() * 250 + 1000 + ink),
    "a narrow band with noise": lambda ink: dicom(body() * 250 + 1000 + noise(8) + ink * 50),
    "a narrow band on a slope": lambda ink: dicom(body() * 200 + np.arange(SIDE) * 20 + ink * 100),
    "a narrow band of signed values": lambda ink: dicom(body() * 200 - 30000 - ink * 12, np.int16),
    "a narrow band of floats": lambda ink: dicom(body() / 255 + 0.5 + ink * 1e-4, np.float32),
    "a narrow band of 32 bits": lambda ink: dicom(body() * 1e6 + 3e9 + ink * 20, np.uint32),
    "three steps of 8 bits": lambda ink: dicom(body() + ink * 3, np.uint8),
    "a red of equal luma": lambda ink: in_colour(ink, np.array([100, -51, 0])),
    "a blue of equal luma": lambda ink: in_colour(ink, np.array([-38, 0, 100])),
    "a faint tint": lambda ink: in_colour(ink, np.array([4, -2, 0])),
    "frame 2 of 5": lambda ink: on_frame(ink, 1, 5),
    "faint, on frame 38 of 40": lambda ink: on_frame(ink, 37, 40, strength=3),
    "under a shutter on frame 4 of 5": lambda ink: on_frame(ink, 3, 5, **SHUTTER),
}
"""Each makes a file from `writing()`."""
