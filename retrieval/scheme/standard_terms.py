"""Translate between IRMA codes and DICOM's Modality, BodyPartExamined, ViewPosition and laterality."""

# ruff: noqa: RUF071  Codes are meant to be compared character by character.
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from os.path import commonprefix
from typing import Any

from retrieval.scheme.tree import WIDTHS, official_scheme

_SIDES = {"L": "L", "LEFT": "L", "R": "R", "RIGHT": "R"}
_LATERALITY_TAGS = ("ImageLaterality", "Laterality")


@dataclass(frozen=True)
class Disagreement:
    tag: str
    header_value: str
    expected_value: str


@dataclass(frozen=True)
class _Term:
    spellings: tuple[str, ...]
    given_to_codes: bool
    paths: tuple[str, ...]
    also: tuple[str, ...] = ()
    """Neighbouring entries, which the same image could fairly be given."""
    left_right: tuple[str, ...] = ()
    only_anatomy: tuple[str, ...] = ()
    region: tuple[str, ...] = ()

    def allows(self, path: str) -> bool:
        return any(path.startswith(other) or other.startswith(path) for other in self.paths + self.also)


def pattern_from_header(header: Mapping[str, object]) -> str:
    """What the header claims, as a code with `*` for all that it leaves open."""
    modality = _named("Modality", header)
    part = _named("BodyPartExamined", header)
    if not part and _value(header, "Modality") == "MG":
        part = _named("BodyPartExamined", {"BodyPartExamined": "BREAST"})
    anatomy = _shared_path(part)
    sides = {_SIDES.get(value) for tag in _LATERALITY_TAGS if (value := _value(header, tag))}
    if part and part.left_right and sides in ({"L"}, {"R"}):
        anatomy = part.left_right[sides == {"R"}]
    paths = (_shared_path(modality), _shared_path(_named("ViewPosition", header, anatomy)), anatomy, "")
    return "-".join(path.ljust(width, "*") for path, width in zip(paths, WIDTHS.values(), strict=True))


def terms_for(code: str) -> dict[str, Any]:
    """DICOM's words for a code or a pattern, each None where none fits."""
    direction, anatomy = _known_paths(code)
    part = _closest((term for term in _table()["BodyPartExamined"] if term.given_to_codes), anatomy)
    view = _closest((term for term in _terms("ViewPosition", anatomy) if term.given_to_codes), direction)
    return {
        "body_part_examined": part.spellings[0] if part else None,
        "view_position": view.spellings[0] if view else None,
        "laterality": _side(anatomy),
        "anatomic_region": {"value": part.region[0], "scheme": "SCT", "meaning": part.region[1]} if part else None,
    }


def disagreements(header: Mapping[str, object], code_or_pattern: str) -> list[Disagreement]:
    """The tags that cannot be true if the code is. A term that the table lacks contradicts nothing."""
    direction, anatomy = _known_paths(code_or_pattern)
    found = []
    for tag, path in (("BodyPartExamined", anatomy), ("ViewPosition", direction)):
        claimed, expected = _named(tag, header, anatomy), _closest(_terms(tag, anatomy), path)
        if claimed and expected and not claimed.allows(path):
            found.append(Disagreement(tag, _text(header[tag]), expected.spellings[0]))
    if side := _side(anatomy):
        wrong = (tag for tag in _LATERALITY_TAGS if _SIDES.get(_value(header, tag), side) != side)
        found += [Disagreement(tag, _text(header[tag]), side) for tag in wrong]
    return found


def _known_paths(code: str) -> tuple[str, str]:
    _, direction, anatomy, _ = (re.split("[0*]", part)[0] for part in code.split("-"))
    return direction, anatomy


def _side(anatomy: str) -> str | None:
    if anatomy.startswith("7"):  # The abdomen has left and right quadrants, but is not a paired part.
        return None
    entries = official_scheme().entries
    lineage = (entries.get(("anatomy", anatomy[:depth])) for depth in range(1, len(anatomy) + 1))
    side = re.search(r"\b(left|right)\b", " ".join(entry.name for entry in lineage if entry))
    return _SIDES[side[0].upper()] if side else None


def _shared_path(term: _Term | None) -> str:
    if not term:
        return ""
    # Only paths as deep as the first count. WRIST also lists the carpal bones, which IRMA files under the hand.
    first = term.paths[:1]
    return commonprefix([path for path in term.paths if len(path) == len(first[0])])


def _closest(terms: Iterable[_Term], path: str) -> _Term | None:
    fitting = [(len(own), term) for term in terms for own in term.paths if path.startswith(own)]
    return max(fitting, key=lambda fit: fit[0])[1] if fitting else None


def _terms(tag: str, anatomy: str) -> list[_Term]:
    return [term for term in _table()[tag] if not term.only_anatomy or anatomy.startswith(term.only_anatomy)]


def _named(tag: str, header: Mapping[str, object], anatomy: str = "") -> _Term | None:
    value = _value(header, tag)
    return next((term for term in _terms(tag, anatomy) if value in term.spellings), None)


def _value(header: Mapping[str, object], tag: str) -> str:
    """`C-Spine`, `c spine` and `CSPINE` are one term."""
    return re.sub("[^A-Z0-9]", "", unicodedata.normalize("NFKD", _text(header.get(tag))).upper())


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode("ascii", "replace").strip()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return "\\".join(dict.fromkeys(map(_text, value)))
    return "" if value is None else str(value).strip()


@cache
def _table() -> dict[str, list[_Term]]:
    columns = {
        "Modality": ("paths",),
        "ViewPosition": ("paths", "also", "only_anatomy"),
        "BodyPartExamined": ("paths", "left_right", "also"),
    }
    table: dict[str, list[_Term]] = {tag: [] for tag in columns}
    for line in files(__package__).joinpath("standard-terms.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            tag = line.strip("[]")
        elif line and not line.startswith("#"):
            words, *cells = (cell.strip() for cell in line.split("|"))
            lists = {name: tuple(cell.split()) for name, cell in zip(columns[tag], cells, strict=False)}
            spellings = tuple(word.strip("()") for word in words.split())
            table[tag].append(_Term(spellings, not words.startswith("("), region=tuple(cells[3:]), **lists))
    return table
