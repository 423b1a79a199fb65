"""Read the overlay planes of a DICOM file: 1-bit drawings over the picture, such as a side marker (PS3.3 C.9.2)."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from coding.imaging.dicom_header import number, numbers, values

_GROUPS = range(0x6000, 0x6020, 2)
_ROWS, _COLUMNS, _FRAMES, _ORIGIN, _FIRST_FRAME = 0x10, 0x11, 0x15, 0x50, 0x51
_BIT_POSITION, _DATA = 0x102, 0x3000


@dataclass(frozen=True)
class OverlayPlane:
    rows: int
    columns: int
    top: int  # Counted from 0. The plane may reach outside the picture.
    left: int
    frames: range | None
    """The frames for which it holds a drawing each. None if its one drawing lies over every frame."""
    data: np.ndarray | None
    """Its bits, eight to a byte. Older devices put the plane into an unused bit of each pixel instead."""
    bit_in_pixels: int

    def drawing(self, frame: int, raw_pixels: np.ndarray | None) -> np.ndarray | None:
        if self.data is None:
            return None if raw_pixels is None else (raw_pixels >> self.bit_in_pixels & 1).astype(bool)
        if self.frames is not None and frame not in self.frames:
            return None
        count = self.rows * self.columns
        first_byte, skipped = divmod(count * (frame - self.frames.start if self.frames else 0), 8)
        bits = np.unpackbits(self.data[first_byte:], count=skipped + count, bitorder="little")
        return bits[skipped:].reshape(self.rows, self.columns).view(bool)


def overlay_planes(dataset: Dataset, is_compressed: bool, notes: list[str]) -> list[OverlayPlane]:
    groups = [group for group in _GROUPS if any(group << 16 | element in dataset for element in (_ROWS, _DATA))]
    planes = [plane for group in groups if (plane := _plane(dataset, group << 16, is_compressed))]
    if len(planes) < len(groups):
        notes.append("an overlay plane is incomplete, and was left out")
    return planes


def _plane(dataset: Dataset, group: int, is_compressed: bool) -> OverlayPlane | None:
    def whole(tag: int | str, default: int = 0) -> int:
        return int(number(dataset, tag) or default)

    rows, columns, count = whole(group | _ROWS), whole(group | _COLUMNS), whole(group | _FRAMES, 1)
    top, left, *_ = (int(value) - 1 for value in [*numbers(dataset, group | _ORIGIN), 1, 1])
    first = whole(group | _FIRST_FRAME)
    frames = range(max(first - 1, 0), max(first - 1, 0) + count) if first or count > 1 else None
    content = next(iter(values(dataset, group | _DATA)), None)
    if not isinstance(content, bytes):
        bit, stored = whole(group | _BIT_POSITION), whole("BitsStored")
        high_bit = whole("HighBit", stored - 1)
        is_unused = stored and 0 <= bit < whole("BitsAllocated") and not high_bit - stored < bit <= high_bit
        return OverlayPlane(rows, columns, 0, 0, None, None, bit) if is_unused and not is_compressed else None
    if min(rows, columns, count) < 1 or rows * columns * count > 8 * len(content):
        return None
    data = np.frombuffer(content, np.uint8)
    if not dataset.original_encoding[1] and dataset[group | _DATA].VR == "OW":
        data = data[: len(data) // 2 * 2].view(np.uint16).byteswap().view(np.uint8)
    return OverlayPlane(rows, columns, top, left, frames, data, 0)


def overlay_of(
    planes: list[OverlayPlane], frame: int, shape: tuple[int, ...], raw_pixels: np.ndarray | None
) -> np.ndarray | None:
    """All planes over one frame, as (rows, columns) bool. None if they draw nothing on it."""
    if not planes:
        return None
    overlay = np.zeros(shape[:2], bool)
    for plane in planes:
        if (drawing := plane.drawing(frame, raw_pixels)) is not None:
            drawing = drawing[max(-plane.top, 0) :, max(-plane.left, 0) :]
            covered = overlay[max(plane.top, 0) :, max(plane.left, 0) :][: len(drawing), : drawing.shape[1]]
            covered |= drawing[: len(covered), : covered.shape[1]]
    return overlay if overlay.any() else None
