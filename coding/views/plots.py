"""Line plots, laid out here and drawn as SVG by parts/plot.html."""

from collections.abc import Mapping, Sequence
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 48, 468, 12, 252
Points = Sequence[tuple[float, float]]


def line_plot(
    lines: Mapping[str, Points],
    x_title: str,
    y_title: str,
    *,
    ranks: bool = False,
    counts_to: int = 0,
    diagonal: bool = False,
) -> dict[str, Any]:
    """The y axis shows shares. The x axis shows shares too, or the `ranks` 1 to 10, or counts from 0 to `counts_to`."""
    fifths = [step / 5 for step in range(6)]
    x_ticks: dict[float, str] = {x: f"{x:.0%}" for x in fifths}
    if ranks:
        x_ticks = {n: str(n) for n in range(1, 11)}
    elif counts_to:
        spacings = (digit * 10**power for power in range(12) for digit in (1, 2, 3, 4, 5, 8))
        spacing = next(spacing for spacing in spacings if 5 * spacing >= counts_to)
        x_ticks = {n * spacing: f"{n * spacing:,}" for n in range(6)}
    first, last = min(x_ticks), max(x_ticks)
    lowest = min((y for points in lines.values() for _, y in points), default=0)
    floor = 0 if diagonal else next(start for start in (0.95, 0.9, 0.75, 0.5, 0.25, 0) if start <= lowest)

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (x - first) / (last - first), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - floor) / (1 - floor), 1)

    return {
        "x_title": x_title,
        "y_title": y_title,
        "diagonal": diagonal,
        "x_ticks": [(across(x), text) for x, text in x_ticks.items()],
        "y_ticks": [(up(y), f"{y:.0%}") for y in (floor + (1 - floor) * fifth for fifth in fifths)],
        "lines": [(name, [(across(x), up(y)) for x, y in points]) for name, points in lines.items()],
    }
