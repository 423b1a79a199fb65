"""The 57 coarse classes on which ImageCLEF 2005 was scored."""

from functools import cache
from importlib.resources import files


@cache
def class_numbers() -> dict[str, int]:
    lines = files(__package__).joinpath("classes-2005.txt").read_text("utf-8").splitlines()
    return {starts: number for number, starts in enumerate((line for line in lines if not line.startswith("#")), 1)}


def class_of(code: str) -> int | None:
    """From 1 to 57, or None for a code outside them all."""
    starts = (part[:depth] for part, depth in zip(code.split("-"), (2, 1, 2, 1), strict=True))
    return class_numbers().get("-".join(starts))
