"""The columns of an export, and the formats that are plain text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from coding.exports.export import Export
from coding.exports.selection import Row
from coding.models import Source
from coding.site.scheme import SiteScheme
from coding.text.spreadsheets import escape_formula
from retrieval.scheme import AXES
from retrieval.scheme.regions import regions_of

_TERMS = ("body_part_examined", "view_position", "laterality")
_OF_CODE = ("code", "title", *AXES, *_TERMS, "snomed_code", "snomed_meaning")
COLUMNS = ("image_id", *_OF_CODE, "finding", "regions", "modality", "patient_pseudonym", "split")
IDENTIFYING = ("file", "study_uid", "series_uid", "sop_uid")

Cells = tuple[Any, ...]
"""One row: the image's id, then text. An unknown value is an empty string, so that each column has one type."""


def columns_of(export: Export) -> tuple[str, ...]:
    return COLUMNS + IDENTIFYING if export.request.identified else COLUMNS


def cells_of(scheme: SiteScheme, row: Row) -> Cells:
    described, regions = _described(scheme, row.code)
    regions = regions if row.given_regions is None else row.given_regions
    return row.image_id, *described, row.finding, regions, row.modality, row.patient, row.split


@lru_cache(maxsize=4096)
def _described(scheme: SiteScheme, code: str) -> tuple[Cells, str]:
    if not code:
        return ("",) * len(_OF_CODE), ""
    described = scheme.describe(code)
    terms, concept = described["terms"], described["terms"]["anatomic_region"] or {}
    standard = *(terms[name] or "" for name in _TERMS), concept.get("value", ""), concept.get("meaning", "")
    return (code, described["title"], *(described["words"][axis] for axis in AXES), *standard), regions_of(code)


def table_chunks(export: Export) -> Iterator[list[Cells]]:
    for chunk in export.rows():
        table = [cells_of(export.scheme, row) for row in chunk]
        if export.request.identified:
            known = _identities(chunk)
            table = [cells + known.get(cells[0], ("",) * len(IDENTIFYING)) for cells in table]
        yield table


def _identities(chunk: Sequence[Row]) -> dict[int, Cells]:
    """By image id, the name and UIDs of the file from which the image was first imported."""
    sources = Source.objects.filter(image__in=[row.image_id for row in chunk]).order_by("-pk")
    return {found[0]: found[1:] for found in sources.values_list("image", "name", *IDENTIFYING[1:])}


_as_text = lru_cache(maxsize=4096, typed=True)(lambda cell: escape_formula(str(cell)))


def csv_lines(table: Iterable[Cells]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, cells) for cells in table)
    return text.getvalue().encode()


def json_lines(columns: Sequence[str], table: Iterable[Cells]) -> bytes:
    return "".join(json.dumps(dict(zip(columns, cells, strict=True))) + "\n" for cells in table).encode()


def as_csv(export: Export) -> Iterator[bytes]:
    yield csv_lines([columns_of(export)])
    yield from map(csv_lines, table_chunks(export))


def as_json_lines(export: Export) -> Iterator[bytes]:
    for table in table_chunks(export):
        yield json_lines(columns_of(export), ((cells[0], cells[1] or None, *cells[2:]) for cells in table))


def as_list(export: Export) -> Iterator[bytes]:
    """The ImageCLEF list: an id and a code on each line.

    In an identified export, the id is the file's name without its folder and extension.
    """
    for chunk in export.selection.chunks():
        for row in chunk:
            if not row.code:
                export.withhold(row.image_id, "no code")
        coded = [row for row in chunk if row.code]
        known = _identities(coded) if export.request.identified else {}
        names = {
            i: escape_formula(re.sub(r"\s", "_", PurePosixPath(identity[0]).stem)) for i, identity in known.items()
        }
        yield "".join(f"{names.get(row.image_id, row.image_id)} {row.code}\n" for row in coded).encode()
        export.count(*(row.image_id for row in coded))
