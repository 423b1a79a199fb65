"""A frame in the form that a viewer needs to change the window at full depth."""

from dataclasses import dataclass

import numpy as np

from coding.imaging.rendering import Display

_TOP = 65535


@dataclass(frozen=True)
class ViewerFrame:
    """`pixels * slope + intercept` is in modality units, as are the windows."""

    pixels: np.ndarray  # (rows, columns) uint16
    slope: float
    intercept: float
    # The default window: black at centre - width / 2, white at centre + width / 2, before inversion.
    centre: float
    width: float
    windows: list[tuple[float, float]]
    inverted: bool
    pixel_aspect: float  # a pixel's height over its width
    hidden: np.ndarray | None  # (rows, columns) bool: padding, shutters and boxes, black under any window
    # Where the default is a VOI LUT or a sigmoid: 256 grey levels across the default window, before inversion.
    curve: list[int] | None


def viewer_frame(display: Display) -> ViewerFrame:
    rendering = display.rendering
    pixels, slope, intercept = as_uint16(display)
    low, high, curve = display.low, display.high, None
    if lut := display.voi_lut:
        low, high = lut.first, lut.first + len(lut.entries) - 1
        curve = lut(np.linspace(low, high, 256)) / (2**lut.bits - 1)
    elif display.window:
        centre, width = display.window
        low, high = centre - width / 2, centre + width / 2 - (rendering.function == "LINEAR")
        if rendering.function == "SIGMOID":
            low, high = centre - 1.5 * width, centre + 1.5 * width
            curve = 0.5 + 0.5 * np.tanh(np.linspace(-3, 3, 256))
    return ViewerFrame(
        pixels=pixels,
        slope=slope,
        intercept=intercept,
        centre=(low + high) / 2,
        width=high - low or 1.0,
        windows=[window for window in rendering.windows if window[1] > 0],
        inverted=rendering.inverted,
        pixel_aspect=rendering.pixel_aspect,
        hidden=display.hidden(),
        curve=None if curve is None else np.rint(curve * 255).astype(int).tolist(),
    )


def as_uint16(display: Display) -> tuple[np.ndarray, float, float]:
    """Pixels, slope and intercept. Exact for frames of up to 16 bits; deeper ones get 65,536 even steps."""
    stored, rendering = display.stored, display.rendering
    if rendering.modality_lut:
        return rendering.modality_values(stored).astype(np.uint16), 1.0, 0.0
    least, most = map(float, display.extremes)
    if stored.dtype.kind == "u" and most <= _TOP:
        return stored.astype(np.uint16), rendering.slope, rendering.intercept
    if display.window and (most - least) * abs(rendering.slope) > 256 * display.window[1] and stored.itemsize > 2:
        # A few wild values must not take all the steps and leave none inside the window.
        centre, width = display.window
        ends = (np.array([centre - 8 * width, centre + 8 * width]) - rendering.intercept) / rendering.slope
        least, most = np.clip(np.sort(ends), least, most).tolist()
        stored = stored.astype(np.float64).clip(least, most)
    step = 1.0 if stored.dtype.kind != "f" and most - least <= _TOP else (most - least) / _TOP or 1.0
    pixels = np.rint((stored.astype(np.float64) - least) / step).astype(np.uint16)
    return pixels, step * rendering.slope, least * rendering.slope + rendering.intercept
