"""Read from a DICOM header how a frame is to be shown."""

from typing import Any

import numpy as np
from pydicom import Dataset, uid

from coding.imaging.dicom_header import first_item, frame_group, number, numbers, spacing, text, values
from coding.imaging.rendering import Lut, Rendering

MAX_PIXEL_ASPECT = 20  # The largest believable ratio between the sides of a pixel.
# Their Modality LUT leads back to X-ray intensity, for measuring. It is not for display (PS3.3 C.8.7.1.1.2).
_SHOWN_AS_STORED = (
    uid.XRayAngiographicImageStorage,
    uid.XRayRadiofluoroscopicImageStorage,
    "1.2.840.10008.5.1.4.1.1.12.3",  # The retired bi-plane class.
)


def rendering_of(dataset: Dataset, frame: int, pixels: np.ndarray, bits: int, notes: list[str]) -> Rendering:
    """Adds a note for each value of the header that is not followed."""
    geometry = {"pixel_aspect": _pixel_aspect(dataset, frame, notes), **_shutters(dataset, frame, notes)}
    if pixels.ndim == 3:
        return Rendering(windows=((2.0 ** (bits - 1), 2.0**bits),), **geometry)
    signed = pixels.dtype.kind == "i"
    modality = frame_group(dataset, frame, "PixelValueTransformationSequence")
    voi = frame_group(dataset, frame, "FrameVOILUTSequence")
    slope, intercept = number(modality, "RescaleSlope") or 1.0, number(modality, "RescaleIntercept") or 0.0
    order = "<" if dataset.original_encoding[1] else ">"
    modality_lut = _lut(modality, "ModalityLUTSequence", signed, order, notes)
    if text(dataset, "SOPClassUID") in _SHOWN_AS_STORED and (modality_lut or (slope, intercept) != (1, 0)):
        slope, intercept, modality_lut = 1.0, 0.0, None
        notes.append("the Modality LUT of an angiography or fluoroscopy image is not for display, and was left out")
    for source, keywords in ((modality, "RescaleSlope RescaleIntercept"), (voi, "WindowCenter WindowWidth")):
        unread = [keyword for keyword in keywords.split() if text(source, keyword) and not numbers(source, keyword)]
        notes += [f"{keyword} is not a number, and was left out" for keyword in unread]
    if number(modality, "RescaleSlope") == 0:
        notes.append("RescaleSlope is 0, and was taken as 1")
    function, shape = text(voi, "VOILUTFunction").upper(), text(dataset, "PresentationLUTShape").upper()
    is_monochrome1 = text(dataset, "PhotometricInterpretation").upper() == "MONOCHROME1"
    if is_monochrome1 and shape == "IDENTITY":
        notes.append("PresentationLUTShape contradicts MONOCHROME1, and was left out")
    return Rendering(
        slope=slope,
        intercept=intercept,
        modality_lut=modality_lut,
        voi_lut=_lut(voi, "VOILUTSequence", not modality_lut and (signed or intercept < 0), order, notes),
        windows=tuple(zip(numbers(voi, "WindowCenter"), numbers(voi, "WindowWidth"), strict=False)),
        function=function if function in ("SIGMOID", "LINEAR_EXACT") else "LINEAR",
        inverted=is_monochrome1 or shape == "INVERSE",
        padding=_padding(dataset, pixels.dtype.kind),
        **geometry,
    )


def _sixteen_bits(value: float, signed: bool) -> int:
    """A 16-bit header value, signed if the pixels are. Devices often write US where SS is due, or the reverse."""
    unsigned = int(value) % 65536
    return unsigned - 65536 if signed and unsigned >= 32768 else unsigned


def _lut(source: Dataset, keyword: str, signed: bool, order: str, notes: list[str]) -> Lut | None:
    if not (item := first_item(source, keyword)):
        return None
    descriptor, data = numbers(item, "LUTDescriptor"), values(item, "LUTData")
    if data and isinstance(data[0], bytes):
        words = np.frombuffer(data[0], order + "u2", len(data[0]) // 2)
    else:
        words = np.array(data if data and isinstance(data[0], int) else numbers(item, "LUTData"), np.int64)
    if len(descriptor) != 3 or not words.any():
        notes.append(f"the table in {keyword} is empty or incomplete, and was left out")
        return None
    count, bits = int(descriptor[0]) % 65536 or 65536, int(descriptor[2])
    words = words.astype("<u2")
    entries = (words.view(np.uint8) if bits <= 8 and len(words) == (count + 1) // 2 < count else words)[:count]
    # A table may declare 16 bits and hold 12, or the reverse.
    used = max(1, int(entries.max()).bit_length())
    if used != bits and keyword == "VOILUTSequence":
        notes.append(f"the VOI table holds {used} bits, which is not what it declares, and is shown by what it holds")
    return Lut(_sixteen_bits(descriptor[1], signed), used, tuple(entries.tolist()))


def _padding(dataset: Dataset, kind: str) -> tuple[float, float] | None:
    for prefix in ("Float", "DoubleFloat") if kind == "f" else ("",):
        if found := numbers(dataset, f"{prefix}PixelPaddingValue"):
            found += numbers(dataset, f"{prefix}PixelPaddingRangeLimit")
            ends = found if kind == "f" else [_sixteen_bits(end, kind == "i") for end in found]
            return min(ends), max(ends)
    return None


def _pixel_aspect(dataset: Dataset, frame: int, notes: list[str]) -> float:
    for pair in (spacing(dataset, frame), numbers(dataset, "PixelAspectRatio")):
        if len(pair) == 2 and min(pair) > 0 and pair[0] != pair[1]:
            if max(pair) / min(pair) <= MAX_PIXEL_ASPECT:
                return pair[0] / pair[1]
            notes.append(f"the header makes a pixel over {MAX_PIXEL_ASPECT} times as long as wide, which was left out")
    return 1.0


def _shutters(dataset: Dataset, frame: int, notes: list[str]) -> dict[str, Any]:
    """The display shutters, as fields of `Rendering`. One that would hide the whole frame is ignored as a mistake."""
    source = frame_group(dataset, frame, "FrameDisplayShutterSequence")
    shapes = text(source, "ShutterShape").upper()
    shutters: dict[str, tuple[int, ...]] = {}

    def whole(*keywords: str) -> tuple[int, ...]:
        return tuple(int(np.clip(value, -(2**17), 2**17)) for name in keywords for value in numbers(source, name))

    if "RECTANGULAR" in shapes:
        sides = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
        edges = whole(*(f"Shutter{side}Edge" for side in sides))
        if len(edges) == 4 and edges[0] < edges[1] and edges[2] < edges[3]:
            shutters["rectangle"] = edges
    if "CIRCULAR" in shapes:
        circle = whole("CenterOfCircularShutter", "RadiusOfCircularShutter")
        if len(circle) == 3 and circle[2] > 0:
            shutters["circle"] = circle
    if "POLYGONAL" in shapes:
        corners = whole("VerticesOfThePolygonalShutter")
        if len(corners) % 2 == 0 and len(set(zip(corners[::2], corners[1::2], strict=True))) >= 3:
            shutters["polygon"] = corners
    if len(shutters) < sum(shape in shapes for shape in ("RECTANGULAR", "CIRCULAR", "POLYGONAL", "BITMAP")):
        notes.append("a display shutter is incomplete or is a bitmap, and was left out")
    return shutters
