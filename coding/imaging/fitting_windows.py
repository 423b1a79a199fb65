"""Give a frame a window of our own where the file's way of showing it would leave the picture almost flat.

This is decided once, on import, and the window is kept in the stored copy. So a change to these rules never changes
the picture of a stored image, nor the preview, vector and screening that derive from it.
"""

from dataclasses import replace
from math import gcd

import numpy as np

from coding.imaging.rendering import Display, Rendering

MISSED = "the window in the header is empty or misses the data, so the full range is shown"
TOO_WIDE = "the window in the header is far wider than the data, so the data's range is shown"
OUTLIERS = "a few pixels lie far outside the range of the others, so the range of the others is shown"

WIDEST_WINDOW = 6
"""In multiples of the data's range. Devices do choose windows of five times the range on purpose."""
_OUTLIER_SHARE = 0.01
_LEAST_GAP = 0.1
"""Outliers lie beyond a gap in the values of at least this share of the range. Metal and hot spots leave no gap."""
_SAMPLED = 20_000


def fitted(pixels: np.ndarray, rendering: Rendering, may_narrow: bool = True) -> tuple[Rendering, list[str]]:
    """The rendering to store, and a note for each way in which the picture departs from what the file says."""
    if pixels.ndim == 3 and pixels.itemsize == 1 and rendering.windows:  # DICOM colour is shown as it is.
        return rendering, []
    display = Display(pixels, rendering)
    notes = [MISSED] if display.window_missed else []
    width = len(display.voi_lut.entries) if display.voi_lut else display.window[1] if display.window else None
    if width is not None and not may_narrow:
        return rendering, notes
    usual = _range_without_outliers(display)
    low, high = usual or (display.low, display.high)
    if width is None:
        if usual is None:
            return rendering, notes
    elif low < high and width > WIDEST_WINDOW * (high - low) and _contrast(display, low, high) < 1 / WIDEST_WINDOW:
        notes.append(TOO_WIDE)
    else:
        return rendering, notes
    windows = (((low + high) / 2, high - low), *rendering.windows)
    return replace(rendering, windows=windows, function="LINEAR_EXACT", voi_lut=None), notes + [OUTLIERS] * bool(usual)


def _contrast(display: Display, low: float, high: float) -> float:
    """The share of the grey levels that this range gets. A long table may be steep just where the data lies."""
    return float(np.ptp(display.shade(np.linspace(low, high, 256))))


def _range_without_outliers(display: Display) -> tuple[float, float] | None:
    """In modality units. None unless outliers take half of the range, or three quarters of it for 8 bits."""
    values, rendering = display.stored, display.rendering
    step = max(1, values.size // _SAMPLED)
    while gcd(step, values.shape[1]) > 1:  # Or the sample would come from a few columns.
        step += 1
    sample = np.sort(_without_padding(values.ravel()[::step], rendering))
    if not (tail := int(len(sample) * _OUTLIER_SHARE)):
        return None
    low, high = float(sample[tail]), float(sample[-tail - 1])
    share = 1 / 4 if values.itemsize == 1 else 1 / 2
    if not 0 < high - low <= share * (float(display.extremes[1]) - float(display.extremes[0])):
        return None
    above, below = (np.unique(_without_padding(values[side], rendering)) for side in (values > high, values < low))
    top = _last_before_a_gap(low, high, above.astype(np.float64))
    bottom = -_last_before_a_gap(-top, -low, -below[::-1].astype(np.float64))
    full = max([high, *map(float, above[-1:])]) - min([low, *map(float, below[:1])])
    if top - bottom > share * full:
        return None
    shown = rendering.modality_values(np.linspace(bottom, top, 4096))
    return (float(shown.min()), float(shown.max())) if np.ptp(shown) else None


def _without_padding(values: np.ndarray, rendering: Rendering) -> np.ndarray:
    padding = rendering.padding
    return values[(values < padding[0]) | (values > padding[1])] if padding else values


def _last_before_a_gap(low: float, high: float, rising: np.ndarray) -> float:
    values = np.append(high, rising)
    gaps = np.diff(values) > _LEAST_GAP * (values[:-1] - low)
    beyond = values[1:] - low > 1.5 * (high - low)  # A side marker just above the anatomy is no outlier.
    return float(values[found[0]] if len(found := np.flatnonzero(gaps & beyond)) else values[-1])
