"""Matches a code file's rows to imported files. People drop folders and extensions, and change case and slashes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

KEY_LENGTH = 255
# An extension starts with a letter, so the last number of a UID is never taken for one.
_EXTENSION = re.compile(r"(?<=.)\.[a-z][a-z0-9]{0,4}\Z", re.IGNORECASE | re.ASCII)
_DICOM_EXTENSIONS = (".dcm", ".dicom", ".dic", ".ima")

Folders = tuple[str, ...]


def name_key(name: str) -> str:
    """An index key, equal for any two spellings that `best_matches` could pair."""
    key = _folded(_parts(name)[-1])
    while extension := _EXTENSION.search(key):
        key = key[: extension.start()]
    return key[:KEY_LENGTH]


def best_matches(name: str, candidates: Sequence[str]) -> list[int]:
    """The positions of the paths that fit `name` best. More than one means that the name is ambiguous."""
    wanted = _parts(name)
    fits = {place: fit for place, path in enumerate(candidates) if (fit := _fit(wanted, _parts(path)))}
    best = max(fits.values(), default=None)
    return [place for place, fit in fits.items() if fit == best]


def folders_of(path: str) -> Folders:
    """The folders above a file, from the outermost inwards, as they are compared."""
    return _folders(_parts(path))[::-1]


def file_name_of(path: str) -> str:
    return _parts(path)[-1]


def extension_of(path: str) -> str:
    found = _EXTENSION.search(file_name_of(path))
    return found[0].lower() if found else ""


class Namesakes:
    """Paths that share a `name_key`, indexed by folder. A PACS export can have thousands of files named IM0001."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._below: dict[Folders, list[int]] = defaultdict(list)
        self._directly_in: dict[Folders, list[int]] = defaultdict(list)
        self._best: dict[str, list[int]] = {}
        self._lookups: dict[tuple[str, ...], list[int]] = {}
        for place, path in enumerate(paths):
            folders = _folders(_parts(path))
            self._directly_in[folders].append(place)
            for depth in range(len(folders) + 1):
                self._below[folders[:depth]].append(place)

    def best_matches(self, name: str) -> list[int]:
        if name not in self._best:
            places = self.closest(name)
            self._best[name] = [places[found] for found in best_matches(name, [self._paths[p] for p in places])]
        return self._best[name]

    def closest(self, name: str) -> list[int]:
        """The paths that fit `name` and have the most folders in common with it."""
        parts = _parts(name)
        folders, wanted = _folders(parts), _folded(parts[-1])
        for depth in range(len(folders), -1, -1):
            index = self._below if depth == len(folders) else self._directly_in
            lookup = (wanted, str(index is self._below), *folders[:depth])
            if (places := index.get(folders[:depth])) is None:
                continue
            if lookup not in self._lookups:  # Many rows may repeat a lookup over many paths.
                self._lookups[lookup] = [p for p in places if _name_fit(wanted, _folded(_parts(self._paths[p])[-1]))]
            if self._lookups[lookup]:
                return self._lookups[lookup]
        return []


def _folders(parts: list[str]) -> Folders:
    """From the file outwards. Unpacking `a.zip` makes the folder `a`, and lists are written against either."""
    return tuple(_folded(part).removesuffix(".zip") for part in reversed(parts[:-1]))


def _fit(wanted: list[str], found: list[str]) -> tuple[int, ...] | None:
    """Larger is more exact. Folders are compared from the file outwards, as far as both paths go."""
    folders = list(zip(reversed(wanted[:-1]), reversed(found[:-1]), strict=False))
    if any(a != b for a, b in zip(_folders(wanted), _folders(found), strict=False)):
        return None
    name_fit = _name_fit(_folded(wanted[-1]), _folded(found[-1]))
    if not name_fit:
        return None
    same_case = wanted[-1].startswith(found[-1]) or found[-1].startswith(wanted[-1])
    return len(folders), name_fit, same_case, sum(a == b for a, b in folders), len(wanted) == len(found)


def _name_fit(wanted: str, found: str) -> int:
    if not wanted:
        return 0
    if wanted == found:
        return 3
    if wanted == _EXTENSION.sub("", found):
        return 2
    # A PACS exports DICOM files with or without an extension. `1.png` and `1.jpg`, though, are two files.
    return 1 if found and any(wanted == found + extension for extension in _DICOM_EXTENSIONS) else 0


def _parts(path: str) -> list[str]:
    parts = (part.strip() for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path)))
    return [part for part in parts if part not in ("", ".", "..")] or [""]


def _folded(text: str) -> str:
    """Without differences of case, of Unicode form (a no-break space, wide digits) or of spacing."""
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold()).split())
