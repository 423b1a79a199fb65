"""The code tree. A code is a plain string, `TTTT-DDD-AAA-BBB`; a pattern is a code with `*` for unknown characters."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

VERSION = "2008-04-14"
WIDTHS = {"technique": 4, "direction": 3, "anatomy": 3, "biosystem": 3}
AXES = tuple(WIDTHS)
PLAIN_RADIOGRAPHY = "11"
UNKNOWN = "****-***-***-***"

_SEPARATORS = re.compile(r"[\s\-_./\u2010-\u2015\u2212]+")
_ABBREVIATED = re.compile(r".*\((AP|PA|LAO|RAO|CT|MRI|PET|SPECT)\b.*")
_OTHER_SIDE = {"left": "right", "right": "left", "LAO": "RAO", "RAO": "LAO"}
_SIDE_WORDS = re.compile(rf"\b({'|'.join(_OTHER_SIDE)})\b")


class InvalidCode(ValueError):
    """Raised for text that is not a valid code. The message names the axis and the cause."""


@dataclass(frozen=True)
class Entry:
    axis: str
    path: str
    """The characters from the root of the axis down to this entry, unpadded: `94` is the knee."""
    name: str
    local: bool = False


class Scheme:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = {(entry.axis, entry.path): entry for entry in entries}
        self._children: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for (axis, path), entry in sorted(self.entries.items()):
            self._children[axis, path[:-1]].append(entry)
        self._mirrors: dict[str, str] = {}

    def extended(self, entries: Iterable[Entry]) -> "Scheme":
        return Scheme([*self.entries.values(), *entries])

    def children(self, axis: str, path: str = "") -> list[Entry]:
        return self._children.get((axis, path), [])

    def lineage(self, axis: str, part: str) -> list[Entry]:
        """The entries from the root to the last specified character of one axis.

        An old decision may hold a local entry that has been removed since; its lineage ends above that.
        """
        path = re.split("[0*]", part)[0]
        return [entry for depth in range(len(path)) if (entry := self.entries.get((axis, path[: depth + 1])))]

    def parse(self, text: str, *, pattern: bool = False) -> str:
        """The canonical form of a code, whatever its letter case and separators. With `pattern`, `*` is allowed."""
        parts = _split(text)
        for axis, part in zip(AXES, parts, strict=True):
            self._check(axis, part, pattern)
        return "-".join(parts)

    def words(self, code: str) -> dict[str, str]:
        """Each axis in full, root first."""
        return {
            axis: ", ".join(entry.name for entry in self.lineage(axis, part))
            or ("unknown" if part.startswith("*") else "unspecified")
            for axis, part in zip(AXES, code.split("-"), strict=True)
        }

    def title(self, code: str) -> str:
        """What a radiologist would call the image: `left knee, AP`."""
        technique, direction, anatomy, biosystem = map(self.lineage, AXES, code.split("-"))
        needs_parent = bool(anatomy) and anatomy[-1].name in ("zoom", "bones")
        modality = [] if code.startswith(PLAIN_RADIOGRAPHY) else technique[: 2 if code[0] in "134" else 1][-1:]
        entries = modality + (anatomy[-1 - needs_parent :] or biosystem[-1:]) + (direction[1:] or direction)
        return ", ".join(_ABBREVIATED.sub(r"\1", entry.name) for entry in entries) or "unspecified"

    def mirror(self, code: str) -> str:
        """The code of the same image flipped left to right."""
        if code not in self._mirrors:
            parts = code.split("-")
            for axis in ("direction", "anatomy"):
                parts[AXES.index(axis)] = self._mirror_axis(axis, parts[AXES.index(axis)])
            self._mirrors[code] = "-".join(parts)
        return self._mirrors[code]

    def with_fixed(self, code: str, fixed: str) -> str:
        """Overwrite a code with the characters of the pattern `fixed`.

        Deeper characters are kept where the new branch of the tree has an entry of the same name.
        """
        parts = []
        for axis, part, settled in zip(AXES, code.split("-"), fixed.split("-"), strict=True):
            path = settled.rstrip("*")
            if part.startswith(path):
                path = part
            else:
                for entry in self.lineage(axis, part)[len(path) :]:
                    same_name = [child.path for child in self.children(axis, path) if child.name == entry.name]
                    if not same_name:
                        break
                    path = same_name[0]
            parts.append(path.ljust(WIDTHS[axis], "0"))
        return "-".join(parts)

    def _mirror_axis(self, axis: str, part: str) -> str:
        if not all((axis, part[: depth + 1]) in self.entries for depth in range(len(part.rstrip("0*")))):
            return part
        path = ""
        for entry in self.lineage(axis, part):
            name = _SIDE_WORDS.sub(lambda side: _OTHER_SIDE[side[0]], entry.name)
            twins = [child.path for child in self.children(axis, path) if child.name == name]
            if not twins:
                return part
            path = entry.path if entry.path in twins else twins[0]
        return path + part[len(path) :]

    def _check(self, axis: str, part: str, pattern: bool) -> None:
        if len(part) != WIDTHS[axis]:
            raise InvalidCode(f"The {axis} axis takes {WIDTHS[axis]} characters, but '{part}' has {len(part)}.")
        known = part.rstrip("*") if pattern else part
        path = known.rstrip("0")
        for depth, character in enumerate(path):
            if character == "0":
                raise InvalidCode(f"The {axis} axis '{part}' goes on after a 0, which means unspecified.")
            if (axis, path[: depth + 1]) not in self.entries:
                parent = self.entries.get((axis, path[:depth]))
                below = f" under '{parent.path}' ({parent.name})" if parent else ""
                raise InvalidCode(f"The {axis} axis '{part}' is not in the scheme: there is no '{character}'{below}.")


def _split(text: str) -> list[str]:
    parts = [part for part in _SEPARATORS.split(unicodedata.normalize("NFKC", text).lower()) if part]
    if len(parts) == 1 and len(parts[0]) == sum(WIDTHS.values()):
        return [parts[0][:4], parts[0][4:7], parts[0][7:10], parts[0][10:]]
    if len(parts) != len(AXES):
        raise InvalidCode(f"'{text.strip()[:40]}' is not a code: it takes four axes, as in 1121-120-942-700.")
    return [part[:20] for part in parts]


@cache
def official_scheme() -> Scheme:
    entries, axis, path = [], "", ""
    for line in files(__package__).joinpath("irma-code.txt").read_text("utf-8").splitlines():
        if line.startswith(" "):
            character, name = line.split(maxsplit=1)
            path = path[: line.index(character) - 1] + character
            entries.append(Entry(axis, path, name))
        elif line in WIDTHS:
            axis = line
    return Scheme(entries)
