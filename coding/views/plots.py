"""Line plots, laid out here and drawn as SVG by parts/plot.html."""

from collections.abc import Mapping, Sequence
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 48, 468, 12, 252
Points = Sequence[tuple[float, float]]


def line_plot(
    lines: Mapping[str, Points], x_title: str, y_title: str, *, ranks: bool = False, diagonal: bool = False
) -> dict[str, Any]:
    """The y axis shows shares. So does the x axis, unless `ranks` makes it show the numbers 1 to 10."""
    lowest = min((y for points in lines.values() for _, y in points), default=0)
    floor = 0 if diagonal else next(start for start in (0.95, 0.9, 0.75, 0.5, 0.25, 0) if start <= lowest)

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((x - 1) / 9 if ranks else x), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - floor) / (1 - floor), 1)

    fifths = [step / 5 for step in range(6)]
    return {
        "x_title": x_title,
        "y_title": y_title,
        "diagonal": diagonal,
        "x_ticks": [(across(n), n) for n in range(1, 11)] if ranks else [(across(x), f"{x:.0%}") for x in fifths],
        "y_ticks": [(up(y), f"{y:.0%}") for y in (floor + (1 - floor) * fifth for fifth in fifths)],
        "lines": [(name, [(across(x), up(y)) for x, y in points]) for name, points in lines.items()],
    }
