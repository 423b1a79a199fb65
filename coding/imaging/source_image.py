"""An opened image file, in the one form that the readers of all formats return."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from coding.imaging.rendering import Rendering
from coding.imaging.scan_info import Header, Identity


@dataclass(frozen=True)
class SourceImage:
    frames: int
    # Decodes one frame, as (rows, columns) or (rows, columns, RGB). Frames are asked for in rising order.
    read_frame: Callable[[int], tuple[np.ndarray, Rendering]]
    identity: Identity = field(default_factory=Identity)
    header: Header = field(default_factory=dict)
    notes: tuple[str, ...] = ()
