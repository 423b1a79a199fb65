"""Drawn DICOM files in every encoding that can be imported, each with the pixels that went into it."""

import io
from dataclasses import dataclass
from functools import partial

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import dcmread, uid

from coding.imaging.transfer_syntaxes import BIG_ENDIAN, DEFLATED, EXPLICIT, IMPLICIT, RLE
from testbed.dicom_factory import make_compressed_dicom, make_dicom
from tests.coding.imaging.sample_files import saved, written

JPEG = "1.2.840.10008.1.2.4."


@dataclass(frozen=True)
class Drawn:
    data: bytes
    frames: np.ndarray
    tolerance: int = 0


def _waves(phase):
    """Three smooth frames of (33, 46), from 0 to 1. They differ from each other, and from their mirror images."""
    frame, row, column = np.ogrid[:3, :33, :46]
    return 0.5 + 0.25 * np.sin(row / 11 + frame + phase) + 0.24 * np.cos(column / 17 + 2 * phase)


GREY = (_waves(0) * 255).astype(np.uint8)
DEEP = (_waves(0) * 4095).astype(np.uint16)
SIGNED = DEEP.astype(np.int16) - 2048
RGB = (np.stack([_waves(phase) for phase in range(3)], -1) * 255).astype(np.uint8)
DEEP_RGB = RGB.astype(np.uint16) * 257
BITS = (np.random.default_rng(0).random((8, 5, 7)) < 0.5).astype(np.uint8)
PALETTE = np.random.default_rng(0).integers(0, 65536, (256, 3)).astype("<u2")
PALETTE_TAGS = {"PhotometricInterpretation": "PALETTE COLOR"}
for _colour, _entries in zip(("Red", "Green", "Blue"), PALETTE.T, strict=True):
    PALETTE_TAGS[f"{_colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
    PALETTE_TAGS[f"{_colour}PaletteColorLookupTableData"] = _entries.tobytes()


def ybr(rgb):
    """The equations of PS3.3 C.7.6.3.1.2."""
    weights = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
    middle = 2 ** (8 * rgb.itemsize - 1)
    return np.rint(rgb @ weights.T + [0, middle, middle]).astype(rgb.dtype)


def _pillow_jpeg(frame, **options):
    return saved(Image.fromarray(frame), "JPEG", quality=98, **options)


def without_first_segment(jpeg):
    """Without the JFIF or Adobe segment that names the colour space."""
    return jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]


def _lossless_jpeg(frame, predictor=1):
    colours = {"colorspace": "RGB", "outcolorspace": "RGB"} if frame.ndim == 3 else {}
    bits = 8 * frame.itemsize
    return imagecodecs.jpeg8_encode(frame, lossless=True, predictor=predictor, bitspersample=bits, **colours)


_jpeg_2000 = partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True, mct=False)
_high_throughput = partial(imagecodecs.htj2k_encode, reversible=True)
_jpeg_xl = partial(imagecodecs.jpegxl_encode, lossless=True, effort=1)
_LOSSLESS = {
    JPEG + "57": partial(_lossless_jpeg, predictor=6),
    JPEG + "70": _lossless_jpeg,
    JPEG + "80": imagecodecs.jpegls_encode,
    JPEG + "90": _jpeg_2000,
    JPEG + "201": _high_throughput,
    JPEG + "202": _high_throughput,
    JPEG + "110": _jpeg_xl,
}
_LOSSY = {
    JPEG + "50": _pillow_jpeg,
    JPEG + "51": _pillow_jpeg,
    JPEG + "53": partial(_pillow_jpeg, progressive=True),
    JPEG + "55": partial(_pillow_jpeg, progressive=True),
    JPEG + "81": partial(imagecodecs.jpegls_encode, level=2),
    JPEG + "91": partial(_jpeg_2000, reversible=False, level=55),
    JPEG + "203": partial(_high_throughput, reversible=False),
    JPEG + "111": lambda frame: imagecodecs.jpegxl_encode_jpeg(_pillow_jpeg(frame)),
    JPEG + "112": partial(imagecodecs.jpegxl_encode, distance=0.1, effort=1),
}


def encoded(pixels, syntax, encode=None, **tags):
    if encode := encode or (_LOSSLESS | _LOSSY).get(syntax):
        return make_compressed_dicom(pixels, syntax, [bytes(encode(frame)) for frame in pixels], **tags)
    if syntax != RLE:
        return make_dicom(pixels, TransferSyntaxUID=syntax, **tags)
    dataset = dcmread(io.BytesIO(make_dicom(pixels, **tags)))
    dataset.compress(RLE)
    return written(dataset.save_as)


def _in_every_syntax():
    for syntax in (IMPLICIT, EXPLICIT, DEFLATED, BIG_ENDIAN, RLE, *_LOSSLESS):
        yield f"grey {syntax}", Drawn(encoded(GREY, syntax), GREY)
        yield f"12 bits {syntax}", Drawn(encoded(DEEP, syntax, BitsStored=12), DEEP)
        signed = encoded(SIGNED.view(np.uint16) & 4095, syntax, BitsStored=12, PixelRepresentation=1)
        yield f"signed {syntax}", Drawn(signed, SIGNED)
        yield f"RGB {syntax}", Drawn(encoded(RGB, syntax), RGB)
    for syntax in (EXPLICIT, RLE, JPEG + "70", JPEG + "80", JPEG + "90"):
        yield f"YBR {syntax}", Drawn(encoded(ybr(RGB), syntax, PhotometricInterpretation="YBR_FULL"), RGB, 1)
        yield f"palette {syntax}", Drawn(encoded(GREY, syntax, **PALETTE_TAGS), PALETTE[GREY])
    for syntax in _LOSSY:
        yield f"grey {syntax}", Drawn(encoded(GREY, syntax), GREY, 4)
        yield f"RGB {syntax}", Drawn(encoded(RGB, syntax), RGB, 10)


def _subsampled():
    pairs = ybr(RGB).reshape(-1, 6)
    data = pairs[:, [0, 3, 1, 2]].tobytes()
    return Drawn(make_dicom(RGB, PhotometricInterpretation="YBR_FULL_422", PixelData=data), RGB, 8)


def _big_endian_words():
    dataset = dcmread(io.BytesIO(make_dicom(odd := GREY[:2, :, :45], TransferSyntaxUID=BIG_ENDIAN)))
    dataset.add_new("PixelData", "OW", np.frombuffer(odd.tobytes(), np.uint16).byteswap().tobytes())
    return Drawn(written(dataset.save_as), odd)


def _baseline(encode, photometric):
    return Drawn(encoded(RGB, uid.JPEGBaseline8Bit, encode, PhotometricInterpretation=photometric), RGB, 10)


def _adobe_rgb(frame):
    """Only the Adobe segment says that this is RGB: the components are numbered, not named R, G and B."""
    jpeg = _pillow_jpeg(frame, keep_rgb=True)
    jpeg = jpeg.replace(b"R\x11\0G\x11\0B\x11\0", b"\1\x11\0\2\x11\0\3\x11\0", 1)
    return jpeg.replace(b"\3R\0G\0B\0", b"\3\1\0\2\0\3\0", 1)


_ONE_BIT = {"BitsAllocated": 1, "BitsStored": 1, "PixelData": np.packbits(BITS, bitorder="little").tobytes()}
DRAWN = {
    **dict(_in_every_syntax()),
    "32 bits": Drawn(make_dicom(DEEP.astype(np.uint32) << 19), DEEP.astype(np.uint32) << 19),
    "floats": Drawn(make_dicom(np.float32(SIGNED / 7)), np.float32(SIGNED / 7)),
    "doubles": Drawn(make_dicom(SIGNED / 7), SIGNED / 7),
    "1 bit": Drawn(make_dicom(BITS, **_ONE_BIT), BITS),
    "other data above the stored bits": Drawn(make_dicom(DEEP | 0x9000, BitsStored=12), DEEP),
    "stored bits at the top": Drawn(make_dicom(SIGNED * 16 + 5, BitsStored=12, HighBit=15), SIGNED),
    "bytes in big-endian words": _big_endian_words(),
    "RGB by plane": Drawn(make_dicom(RGB, PlanarConfiguration=1, PixelData=np.moveaxis(RGB, 3, 1).tobytes()), RGB),
    "YBR of 16 bits": Drawn(make_dicom(ybr(DEEP_RGB), PhotometricInterpretation="YBR_FULL"), DEEP_RGB, 4),
    "YBR 4:2:2": _subsampled(),
    "YBR 4:2:2 that is not subsampled": Drawn(make_dicom(ybr(RGB), PhotometricInterpretation="YBR_FULL_422"), RGB, 1),
    "YBR JPEG": _baseline(_pillow_jpeg, "YBR_FULL_422"),
    "subsampled JPEG declared as RGB": _baseline(lambda frame: without_first_segment(_pillow_jpeg(frame)), "RGB"),
    "Adobe RGB JPEG declared as YBR": _baseline(_adobe_rgb, "YBR_FULL"),
    "JPEG of 12 bits": Drawn(
        encoded(DEEP, JPEG + "51", partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), BitsStored=12),
        DEEP,
        4,
    ),
    "JPEG 2000 with its colour transform": Drawn(
        encoded(RGB, JPEG + "90", partial(_jpeg_2000, mct=True), PhotometricInterpretation="YBR_RCT"), RGB
    ),
    "signed JPEG 2000": Drawn(encoded(SIGNED, JPEG + "90"), SIGNED),
    "8-bit stream under a 16-bit header": Drawn(
        encoded(GREY, JPEG + "80", BitsAllocated=16, BitsStored=16), GREY.astype(np.uint16)
    ),
    "JPEG 2000 declared as JPEG": Drawn(encoded(DEEP, JPEG + "70", _jpeg_2000), DEEP),
    "palette declared with three samples": Drawn(
        encoded(GREY, JPEG + "70", SamplesPerPixel=3, **PALETTE_TAGS), PALETTE[GREY]
    ),
    "no photometric interpretation": Drawn(make_dicom(DEEP, PhotometricInterpretation=None, BitsStored=None), DEEP),
}
