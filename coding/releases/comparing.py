"""What changed from one release to another."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from coding.models import Release
from coding.storage.chunks import in_chunks

CHANGES = ("added", "removed", "recoded", "unchanged")
PAGE = 100
MAX_COMPARED_AT_ONCE = 100_000
"""How many images one page or API request compares. The command has no limit."""


@dataclass(frozen=True)
class Difference:
    image_id: int
    change: str
    before: str | None
    after: str | None


def differences(old: Release, new: Release, after: int = 0) -> Iterator[Difference]:
    """Yield a `Difference` for every image of either release, in the order of their ids at this site."""

    def codes(release: Release, side: int) -> Iterator[tuple[int, int, str]]:
        for chunk in in_chunks(release.images.filter(image__gt=after), "image_id", "code"):
            yield from ((image_id, side, code) for image_id, code in chunk)

    for image_id, rows in itertools.groupby(heapq.merge(codes(old, 0), codes(new, 1)), lambda row: row[0]):
        found = {side: code for _, side, code in rows}
        then, now = found.get(0), found.get(1)
        change = "added" if not then else "removed" if not now else "unchanged" if then == now else "recoded"
        yield Difference(image_id, change, then, now)


def code_counts(old: Release, new: Release) -> list[dict[str, Any]]:
    """The codes whose number of images differs."""
    before, after = Counter(old.card["codes"]), Counter(new.card["codes"])
    codes = sorted(code for code in before | after if before[code] != after[code])
    return [{"code": code, "before": before[code], "after": after[code]} for code in codes]


def comparison_page(old: Release, new: Release, after: int = 0) -> dict[str, Any]:
    """One page of differences. Its `counts` is None unless both releases were compared in full for this page."""
    counts, shown = dict.fromkeys(CHANGES, 0), list[Difference]()
    walk, last, following = differences(old, new, after), after, None
    for difference in itertools.islice(walk, MAX_COMPARED_AT_ONCE):
        counts[difference.change] += 1
        last = difference.image_id
        if difference.change == "unchanged":
            continue
        if len(shown) < PAGE:
            shown.append(difference)
            continue
        following = shown[-1].image_id
        if after:
            break
    is_whole = next(walk, None) is None
    return {
        "counts": counts if is_whole and not after else None,
        "codes": code_counts(old, new),
        "results": shown,
        "after": following or (None if is_whole else last),
    }
