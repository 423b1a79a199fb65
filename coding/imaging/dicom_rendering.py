"""Read from a DICOM header how a frame is to be shown."""

from typing import Any

import numpy as np
from pydicom import Dataset

from coding.imaging.dicom_header import first_item, frame_group, number, numbers, spacing, text, values
from coding.imaging.rendering import Lut, Rendering

MAX_PIXEL_ASPECT = 20  # The largest believable ratio between the sides of a pixel.


def rendering_of(dataset: Dataset, frame: int, pixels: np.ndarray, bits: int) -> Rendering:
    geometry = {"pixel_aspect": _pixel_aspect(dataset, frame), **_shutters(dataset, frame)}
    if pixels.ndim == 3:
        return Rendering(windows=((2.0 ** (bits - 1), 2.0**bits),), **geometry)
    signed = pixels.dtype.kind == "i"
    modality = frame_group(dataset, frame, "PixelValueTransformationSequence")
    voi = frame_group(dataset, frame, "FrameVOILUTSequence")
    slope, intercept = number(modality, "RescaleSlope") or 1.0, number(modality, "RescaleIntercept") or 0.0
    order = "<" if dataset.original_encoding[1] else ">"
    modality_lut = _lut(first_item(modality, "ModalityLUTSequence"), signed, order)
    function = text(voi, "VOILUTFunction").upper()
    return Rendering(
        slope=slope,
        intercept=intercept,
        modality_lut=modality_lut,
        voi_lut=_lut(first_item(voi, "VOILUTSequence"), not modality_lut and (signed or intercept < 0), order),
        windows=tuple(zip(numbers(voi, "WindowCenter"), numbers(voi, "WindowWidth"), strict=False)),
        function=function if function in ("SIGMOID", "LINEAR_EXACT") else "LINEAR",
        inverted=text(dataset, "PhotometricInterpretation").upper() == "MONOCHROME1"
        or text(dataset, "PresentationLUTShape").upper() == "INVERSE",
        padding=_padding(dataset, pixels.dtype.kind),
        **geometry,
    )


def _sixteen_bits(value: float, signed: bool) -> int:
    """A 16-bit header value, signed if the pixels are. Devices often write US where SS is due, or the reverse."""
    unsigned = int(value) % 65536
    return unsigned - 65536 if signed and unsigned >= 32768 else unsigned


def _lut(item: Dataset, signed: bool, order: str) -> Lut | None:
    descriptor, data = numbers(item, "LUTDescriptor"), values(item, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    count, bits = int(descriptor[0]) % 65536 or 65536, int(descriptor[2])
    words = np.frombuffer(data[0], order + "u2") if isinstance(data[0], bytes) else np.array(data).astype(np.uint16)
    if bits <= 8 and len(words) == (count + 1) // 2 < count:
        words = words.astype("<u2").view(np.uint8)
    entries = words[:count]
    used = int(entries.max(initial=0)).bit_length()
    if not used:
        return None
    # A table may declare 16 bits and hold 12, or the reverse.
    return Lut(_sixteen_bits(descriptor[1], signed), bits if 0 <= bits - used <= 1 else used, tuple(entries.tolist()))


def _padding(dataset: Dataset, kind: str) -> tuple[float, float] | None:
    for prefix in ("Float", "DoubleFloat") if kind == "f" else ("",):
        if found := numbers(dataset, f"{prefix}PixelPaddingValue"):
            found += numbers(dataset, f"{prefix}PixelPaddingRangeLimit")
            ends = found if kind == "f" else [_sixteen_bits(end, kind == "i") for end in found]
            return min(ends), max(ends)
    return None


def _pixel_aspect(dataset: Dataset, frame: int) -> float:
    for pair in (spacing(dataset, frame), numbers(dataset, "PixelAspectRatio")):
        if len(pair) == 2 and min(pair) > 0 and pair[0] != pair[1] and max(pair) / min(pair) <= MAX_PIXEL_ASPECT:
            return pair[0] / pair[1]
    return 1.0


def _shutters(dataset: Dataset, frame: int) -> dict[str, Any]:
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
    return shutters
