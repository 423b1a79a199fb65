"""Formats counts, confidences and long lists for pages and commands."""

from collections.abc import Iterable, Iterator
from itertools import islice

LINES_SHOWN = 20


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def confidence_in_percent(share: float) -> str:
    """Rounded down, as on the coding screen, so that nothing looks surer than it is."""
    return "<1%" if share < 0.01 else f"{min(99, int(100 * share))}%"


def first_lines(lines: Iterable[str], count: int, ending: str) -> Iterator[str]:
    """The first few of `count` lines, and then a line that says how many were left out."""
    yield from islice(lines, LINES_SHOWN)
    if count > LINES_SHOWN:
        yield f"... and {count - LINES_SHOWN:,} more {ending}"
