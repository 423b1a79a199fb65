"""The code tree as this site has filled it: each branch with its count and an example."""

from dataclasses import dataclass

from django.db.models import QuerySet

from coding.models import Image, Tally
from coding.models.images import starts_like
from coding.site.code_matching import code_matcher
from coding.site.scheme import SiteScheme
from retrieval.scheme import AXES, UNKNOWN, WIDTHS


@dataclass(frozen=True)
class Branch:
    pattern: str
    name: str
    images: int = 0
    example: int | None = None


def as_pattern(prefix: str, scheme: SiteScheme) -> str:
    """`1121-12` becomes `1121-12*-***-***`."""
    characters = "".join(prefix.replace("-", " ").split())
    return scheme.parse(characters.ljust(sum(WIDTHS.values()), "*"), pattern=True) if characters else UNKNOWN


def with_path(pattern: str, axis: str, path: str) -> str:
    parts = pattern.split("-")
    parts[AXES.index(axis)] = path.ljust(WIDTHS[axis], "0" if path.endswith("0") else "*")
    return "-".join(parts)


def trail(pattern: str, axis: str, scheme: SiteScheme) -> list[Branch]:
    """The branches from the root of an axis down to the pattern."""
    entries = scheme.tree.lineage(axis, pattern.split("-")[AXES.index(axis)])
    return [Branch(with_path(pattern, axis, e.path), e.name) for e in entries]


def shows_demo() -> bool:
    """The gallery shows the demo's drawn images only while the site has no real references."""
    return not Tally.codes_in_use() and bool(Tally.codes_in_use(demo=True))


def _codes(pattern: str, words: str, demo: bool) -> dict[str, int]:
    fits = code_matcher(words)
    return {
        code: count for code, count in Tally.codes_in_use(demo).items() if starts_like(code, pattern) and fits(code)
    }


def references(pattern: str, demo: bool, words: str = "") -> QuerySet[Image]:
    if pattern == UNKNOWN and not words:
        return Image.objects.references().filter(demo=demo)
    return Image.objects.filter(code__in=list(_codes(pattern, words, demo)), demo=demo)


def branches(pattern: str, axis: str, scheme: SiteScheme, demo: bool, words: str = "") -> tuple[int, list[Branch]]:
    """How many references fit the pattern and the words, and how they divide at the axis's next character."""
    codes = _codes(pattern, words, demo)
    path = pattern.split("-")[AXES.index(axis)].rstrip("*")
    groups: dict[str, list[str]] = {}
    for code in codes if len(path) < WIDTHS[axis] else ():
        groups.setdefault(code.split("-")[AXES.index(axis)][: len(path) + 1], []).append(code)
    found = []
    for child, inside in sorted(groups.items()):
        entry = scheme.tree.entries.get((axis, child))
        commonest = Image.objects.filter(code=max(inside, key=codes.__getitem__), demo=demo)
        found.append(
            Branch(
                with_path(pattern, axis, child),
                entry.name if entry else "unspecified",
                sum(codes[code] for code in inside),
                commonest.order_by("id").values_list("pk", flat=True).first(),
            )
        )
    return sum(codes.values()), found
