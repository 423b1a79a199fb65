"""Counts, confidences and long lists as pages and commands say them."""

from collections.abc import Iterable, Iterator
from itertools import islice

LINES_SHOWN = 20


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def confidence_in_percent(share: float) -> str:
    """Rounded down, as on the coding screen, so that nothing looks surer than it is."""
    return "<1%" if share < 0.01 else f"{min(99, int(100 * share))}%"


def first_lines(lines: Iterable[str], count: int, of_the_rest: str) -> Iterator[str]:
    """Of `count` lines, a screenful and then how many were left off."""
    yield from islice(lines, LINES_SHOWN)
    if count > LINES_SHOWN:
        yield f"... and {count - LINES_SHOWN:,} more {of_the_rest}"
