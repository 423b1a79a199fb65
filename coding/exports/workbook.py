"""Write a table as an Excel workbook, streamed row by row.

XlsxWriter is not used because it is several times as slow: see `python -m benchmarks.export --xlsxwriter`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_uppercase
from xml.sax.saxutils import escape

from coding.errors import Refused
from coding.exports import export as exporting
from coding.exports.tables import Cells, columns_of, table_chunks
from coding.storage.zipping import ZipStream

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"


def _relation(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_RELATIONS}/{kind}" Target="{target}"/></Relationships>'
    )


_FIXED_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
    f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/></Types>',
    "_rels/.rels": _relation("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _relation("worksheet", "worksheets/sheet1.xml"),
    "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
    '<sheets><sheet name="Codes" sheetId="1" r:id="rId1"/></sheets></workbook>',
}
_COLUMNS = [first + second for first in ("", "A") for second in ascii_uppercase]
_EMPTY = frozenset({"", None})
_SHEET_START = (
    f'{_DECLARATION}<worksheet xmlns="{_MAIN}"><sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
    '<sheetFormatPr defaultColWidth="20" defaultRowHeight="15"/><sheetData>'
)
# What XML cannot hold is written as _xHHHH_, and so is an underscore that would be read as the start of that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def as_workbook(export: exporting.Export) -> Iterator[bytes]:
    package = ZipStream()
    for name, xml in _FIXED_PARTS.items():
        yield from package.add(name, [(_DECLARATION + xml).encode()], zip64=False)
    yield from package.add("xl/worksheets/sheet1.xml", _sheet(export), zip64=False)
    yield package.finish()


def _sheet(export: exporting.Export) -> Iterator[bytes]:
    yield (_SHEET_START + _row(1, columns_of(export))).encode()
    for table in table_chunks(export):
        if export.written + len(table) > exporting.MAX_WORKBOOK_ROWS:
            raise Refused("The selection has outgrown a workbook. Choose CSV, or narrow the filter.")
        yield "".join(_row(number, cells) for number, cells in enumerate(table, export.written + 2)).encode()
    yield b"</sheetData></worksheet>"


def _row(number: int, cells: Cells) -> str:
    filled = [
        f'<c r="{at}{number}"{_content(cell)}' for at, cell in zip(_COLUMNS, cells, strict=False) if cell not in _EMPTY
    ]
    return f'<row r="{number}">{"".join(filled)}</row>'


@lru_cache(maxsize=4096)
def _content(cell: float | str) -> str:
    """The rest of a cell's XML. Text is written as an inline string, which is never taken for a formula."""
    if not isinstance(cell, str):
        return f"><v>{cell}</v></c>"
    text = escape(_UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell))
    space = "" if text == text.strip() else ' xml:space="preserve"'
    return f' t="inlineStr"><is><t{space}>{text}</t></is></c>'
