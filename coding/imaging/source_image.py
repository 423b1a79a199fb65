"""An opened image file, in the one form that the readers of all formats return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coding.imaging.rendering import Rendering
from coding.imaging.scan_info import Header, Identity


class Frame(NamedTuple):
    pixels: np.ndarray  # (rows, columns) or (rows, columns, RGB)
    rendering: Rendering
    overlay: np.ndarray | None = None  # (rows, columns) bool


@dataclass(frozen=True)
class SourceImage:
    frames: int
    read_frame: Callable[[int], Frame]
    """Decodes one frame. It is fastest to ask for them in rising order."""
    identity: Identity = field(default_factory=Identity)
    header: Header = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """For the report: where we depart from what the file says. Reading a frame may add to them."""
