"""Which file a row of a code file means. People drop folders and extensions, and change case and slashes."""

import re
import unicodedata
from collections.abc import Sequence

KEY_LENGTH = 255
# An extension starts with a letter, so the last number of a UID is never taken for one.
_EXTENSION = re.compile(r"(?<=.)\.[a-z][a-z0-9]{0,4}\Z", re.IGNORECASE | re.ASCII)
_DICOM_EXTENSIONS = (".dcm", ".dicom", ".dic", ".ima")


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


def _fit(wanted: list[str], found: list[str]) -> tuple[int, ...] | None:
    """Larger is more exact. Folders are compared from the file outwards, as far as both paths go."""
    folders = list(zip(reversed(wanted[:-1]), reversed(found[:-1]), strict=False))
    # Unpacking `a.zip` makes the folder `a`, and lists are written against either.
    if any(_folded(a).removesuffix(".zip") != _folded(b).removesuffix(".zip") for a, b in folders):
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
