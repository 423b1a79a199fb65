"""The options of the distortion models, and how they are read from text."""

from dataclasses import dataclass, replace
from typing import Any

LIMITS = {"warp": (0, 8), "context": (0, 3), "gradients": (0, 1), "threshold": (0, 100), "preselect": (0, 100_000)}
_SWITCHES = {"true": "1", "yes": "1", "on": "1", "false": "0", "no": "0", "off": "0"}


@dataclass(frozen=True)
class Distortion:
    warp: int = 2
    """How many pixels a match may lie from its own place, along each axis."""
    context: int = 1
    """Pixels are compared with this many neighbours on each side: 1 is the paper's 3 x 3."""
    gradients: bool = True
    """Compare both Sobel gradients, not grey values."""
    threshold: float = 0.1
    """The most that a pixel may cost, as a root mean square difference where black to white is 1; 0 sets no limit."""
    preselect: int = 2000
    """Warp only this many references, the nearest by Euclidean distance; 0 warps them all."""

    def changed_by(self, text: str) -> "Distortion":
        """Return a copy with the options in `text`, such as `warp=3,gradients=0`."""
        changes: dict[str, Any] = {}
        for setting in filter(str.strip, text.split(",")):
            option, _, value = (part.strip() for part in setting.partition("="))
            if option not in LIMITS:
                raise ValueError(f"There is no option '{option[:40]}'. Choose from: {', '.join(LIMITS)}.")
            if option in changes:
                raise ValueError(f"The option '{option}' is given twice.")
            changes[option] = _value_of(option, value)
        return replace(self, **changes)


def _value_of(option: str, text: str) -> float:
    low, high = LIMITS[option]
    kind = float if option == "threshold" else int
    wanted = f"{'a' if kind is float else 'a whole'} number from {low} to {high}"
    refusal = ValueError(f"The option '{option}' takes {wanted}, not '{text[:20]}'.")
    try:
        value = kind(_SWITCHES.get(text, text) if option == "gradients" else text)
    except ValueError:
        raise refusal from None
    if not low <= value <= high:
        raise refusal
    return bool(value) if option == "gradients" else value
