"""Stored values to grey levels, in the standard's order: modality, VOI, inversion, then padding and shutters."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from coding.imaging.bands import bands

cv2.setNumThreads(1)

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Lut:
    first: int
    bits: int
    entries: tuple[int, ...]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        positions = np.clip(values - self.first, 0, len(self.entries) - 1).astype(np.intp)
        return np.array(self.entries, np.float64)[positions]


@dataclass(frozen=True)
class Rendering:
    """How one frame is shown. It holds only numbers and fixed words, so it cannot carry a patient's name."""

    slope: float = 1.0
    intercept: float = 0.0
    modality_lut: Lut | None = None
    voi_lut: Lut | None = None
    windows: tuple[tuple[float, float], ...] = ()  # centre, width
    function: str = "LINEAR"
    inverted: bool = False
    padding: tuple[float, float] | None = None  # lowest and highest stored value
    # Shutters count rows and columns from 1, as DICOM does.
    rectangle: tuple[int, ...] = ()  # left, right, upper, lower
    circle: tuple[int, ...] = ()  # row, column, radius
    polygon: tuple[int, ...] = ()  # row, column, row, column...
    blacked_out: tuple[Box, ...] = ()
    pixel_aspect: float = 1.0  # a pixel's height over its width

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Rendering":
        def restore(value: Any) -> Any:
            if isinstance(value, dict):
                return Lut(value["first"], value["bits"], tuple(value["entries"]))
            return tuple(map(restore, value)) if isinstance(value, list) else value

        return cls(**{name: restore(value) for name, value in fields.items()})

    def modality_values(self, stored: np.ndarray) -> np.ndarray:
        values = stored.astype(np.float64)
        return self.modality_lut(values) if self.modality_lut else values * self.slope + self.intercept


def luma(pixels: np.ndarray) -> np.ndarray:
    """The BT.601 brightness of an RGB frame, as (rows, columns). A grey frame is returned as it is."""
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype in (np.uint8, np.uint16):
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    brightness = np.empty(pixels.shape[:2])
    for band in bands(pixels):
        brightness[band] = pixels[band] @ np.array([0.299, 0.587, 0.114])
    return brightness


def box_slices(box: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns that a box touches. The box is given in fractions of the frame."""
    left, top, right, bottom = np.clip(box, 0, 1) * (shape[1], shape[0], shape[1], shape[0])
    return slice(int(top), int(np.ceil(bottom))), slice(int(left), int(np.ceil(right)))


class Display:
    """Renders one frame. It uses the header's VOI LUT or window if that fits the values, and else their full range."""

    def __init__(self, pixels: np.ndarray, rendering: Rendering) -> None:
        self.rendering = rendering
        self.stored = stored = luma(pixels)
        self.extremes = np.array([stored.min(), stored.max()])
        self._padded = None
        measured = stored if rendering.modality_lut else self.extremes
        if rendering.padding:
            self._padded = (stored >= rendering.padding[0]) & (stored <= rendering.padding[1])
            if self._padded.any() and not self._padded.all():
                measured = stored[~self._padded]
        if rendering.modality_lut and measured.itemsize <= 2:
            least = int(measured.min())
            occurs = np.zeros(2**16, bool)
            for band in bands(measured):
                occurs[measured[band].astype(np.intp) - least] = True
            measured = np.flatnonzero(occurs) + least
        elif not rendering.modality_lut:
            measured = np.array([measured.min(), measured.max()])
        values = rendering.modality_values(measured)
        self.low, self.high = float(values.min()), float(values.max())
        self.voi_lut = self._usable_lut()
        self.window = None if self.voi_lut else self._usable_window()

    @property
    def window_missed(self) -> bool:
        return bool(self.rendering.voi_lut or self.rendering.windows) and not (self.voi_lut or self.window)

    def _usable_lut(self) -> Lut | None:
        lut = self.rendering.voi_lut
        return lut if lut and self.high >= lut.first and self.low < lut.first + len(lut.entries) else None

    def _usable_window(self) -> tuple[float, float] | None:
        if not self.rendering.windows:
            return None
        centre, width = self.rendering.windows[0]
        empty = width < 1 if self.rendering.function == "LINEAR" else width <= 0
        return None if empty or self.high < centre - width / 2 or self.low > centre + width / 2 else (centre, width)

    def brightness(self, stored: np.ndarray) -> np.ndarray:
        """From 0 for black to 1 for white."""
        return self.shade(self.rendering.modality_values(stored))

    def shade(self, values: np.ndarray) -> np.ndarray:
        """As `brightness`, for values in modality units."""
        if self.voi_lut:
            shade = self.voi_lut(values) / (2**self.voi_lut.bits - 1)
        elif self.window is None:
            shade = (values - self.low) / (self.high - self.low or 1)
        else:
            centre, width = self.window
            if self.rendering.function == "SIGMOID":
                shade = 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
            elif self.rendering.function == "LINEAR_EXACT":
                shade = (values - centre) / width + 0.5
            elif width == 1:
                shade = (values > centre - 0.5).astype(np.float64)
            else:
                shade = (values - (centre - 0.5)) / (width - 1) + 0.5
        shade = np.clip(shade, 0, 1)
        return 1 - shade if self.rendering.inverted else shade

    def hidden(self) -> np.ndarray | None:
        """True where the frame is black whatever the window."""
        rendering, shape = self.rendering, self.stored.shape
        if not (rendering.rectangle or rendering.circle or rendering.polygon or rendering.blacked_out):
            return self._padded
        hidden = np.zeros(shape, bool) if self._padded is None else self._padded.copy()
        row, column = np.ogrid[1.0 : shape[0] + 1, 1.0 : shape[1] + 1]
        if rendering.rectangle:
            left, right, upper, lower = rendering.rectangle
            hidden |= (column < left) | (column > right) | (row < upper) | (row > lower)
        if rendering.circle:
            centre_row, centre_column, radius = rendering.circle
            hidden |= (column - centre_column) ** 2 > radius**2 - ((row - centre_row) * rendering.pixel_aspect) ** 2
        if rendering.polygon:
            corners = np.array(rendering.polygon, np.int32).reshape(-1, 2)[:, ::-1] - 1
            hidden |= cv2.fillPoly(np.zeros(shape, np.uint8), [np.ascontiguousarray(corners)], (1,)) == 0
        for box in rendering.blacked_out:
            hidden[box_slices(box, shape)] = True
        return hidden

    def grey(self, depth: type[np.uint8] | type[np.uint16] = np.uint8) -> np.ndarray:
        """The frame as it is shown, one grey level for each stored pixel."""
        stored, white = self.stored, np.iinfo(depth).max
        if stored.dtype.kind in "iu" and stored.itemsize <= 2:
            # Shade each possible value once. Negative ones land where their unsigned bit pattern looks them up.
            values = np.arange(int(self.extremes[0]), int(self.extremes[1]) + 1)
            table = np.zeros(256**stored.itemsize, depth)
            table[values] = np.rint(self.brightness(values) * white)
            grey = cv2.LUT(stored.view(f"u{stored.itemsize}"), table)
        else:
            grey = np.empty(stored.shape, depth)
            for band in bands(stored):
                grey[band] = np.rint(self.brightness(stored[band]) * white)
        if (hidden := self.hidden()) is not None:
            grey[hidden] = 0
        return grey
