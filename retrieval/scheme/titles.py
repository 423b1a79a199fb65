"""From a code's title, as `Scheme.title` writes it, back to the values of the axes that have that title."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from retrieval.scheme.tree import AXES, WIDTHS, Scheme
from retrieval.scheme.vocabulary import words_of

Words = tuple[str, ...]


class Titles:
    """A title names the modality, then the anatomy or else the biosystem, then the view. Each may be absent."""

    def __init__(self, scheme: Scheme) -> None:
        self._parts: dict[str, dict[Words, set[str]]] = {axis: defaultdict(set) for axis in AXES}
        for axis, path in scheme.entries:
            part = path.ljust(WIDTHS[axis], "0")
            title = scheme.title("-".join(part if other == axis else "0" * WIDTHS[other] for other in AXES))
            self._parts[axis][() if title == "unspecified" else tuple(words_of(title))].add(part)

    def read(self, text: str) -> Iterator[dict[str, frozenset[str]]]:
        """For each way to read the text as a title, the values that each axis may have."""
        words = tuple(words_of(text))
        if not words:
            return
        words = () if words == ("unspecified",) else words
        for start in range(len(words) + 1):
            for end in range(start, len(words) + 1) if words[:start] in self._parts["technique"] else ():
                ends = {"technique": words[:start], "direction": words[end:]}
                for middle in ({"anatomy": words[start:end]}, {"anatomy": (), "biosystem": words[start:end]}):
                    parts = {axis: frozenset(self._parts[axis].get(said, ())) for axis, said in (ends | middle).items()}
                    if all(parts.values()) and (middle["anatomy"] or "biosystem" in middle):
                        yield parts


@lru_cache(maxsize=4)
def titles_of(scheme: Scheme) -> Titles:
    return Titles(scheme)
