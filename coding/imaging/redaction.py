"""Black out text in the stored pixels themselves."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from coding.imaging.rendering import Box, Display, box_slices
from coding.imaging.source_image import Frame
from coding.imaging.stored import StoredScan, write_scan


def black_out(scan: StoredScan, boxes: Sequence[Box], target: Path) -> None:
    """Write a copy with all frames and overlays overwritten in each (left, top, right, bottom), given as fractions."""
    checked = tuple((float(left), float(top), float(right), float(bottom)) for left, top, right, bottom in boxes)
    if not all(left < right and top < bottom for left, top, right, bottom in checked):
        raise ValueError("a box must have its left before its right and its top above its bottom")

    def blacked_out(index: int) -> Frame:
        pixels, rendering, overlay = scan.frame(index), scan.rendering(index), scan.overlay(index)
        black = 0 if pixels.ndim == 3 else _darkest(Display(pixels, rendering))
        for box in checked:
            pixels[box_slices(box, pixels.shape)] = black
            if overlay is not None:
                overlay[box_slices(box, overlay.shape)] = False
        # The boxes are kept too: under some windows no stored value is quite black.
        return Frame(pixels, replace(rendering, blacked_out=rendering.blacked_out + checked), overlay)

    write_scan(target, scan.header, map(blacked_out, range(scan.frames)))


def _darkest(display: Display) -> float:
    """The stored value that is shown darkest. One that the frame already has is preferred, so its range stays put."""
    stored, padding = display.stored, display.rendering.padding
    candidates = np.unique(stored)
    if padding and len(inside := candidates[(candidates < padding[0]) | (candidates > padding[1])]):
        candidates = inside
    if display.rendering.inverted:
        candidates = candidates[::-1]
    if stored.dtype.kind != "f" and stored.itemsize <= 2:
        span = np.iinfo(stored.dtype)
        candidates = np.concatenate([candidates, np.arange(span.min, span.max + 1)])
    return candidates[np.argmin(np.rint(display.brightness(candidates) * 255))].item()
