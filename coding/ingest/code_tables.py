"""Split a code file into rows of cells, whether it is delimited text, space-padded text or a workbook."""

import csv
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

MAX_BYTES = 1 << 30
"""Of a text file, or of a workbook once unpacked."""
MAX_ROWS = 2_000_000
MAX_LINE = 100_000
MAX_COLUMNS = 1_000
SPACES = " "

_END = "\0"
_NAME_THEN_CODE = re.compile(r"(.{0,4096}?\S)\s+(\d\w{3}(?:[- ]?\w{3}){3})")

Row = tuple[int, list[str]]
"""A line number, counted from 1, and the cells that start on that line."""


class UnreadableCodeFile(ValueError):
    """Nothing in the file can be used. The message names the cause."""


class NotText(UnreadableCodeFile):
    """The file is binary, and so may be an image whatever its name says."""


class Number(str):
    """The digits of a workbook's numeric cell, which the spreadsheet may have rounded."""


@dataclass(frozen=True)
class Table:
    """One way to read the file: a sheet of a workbook, or the text split at one delimiter."""

    rows: Callable[[], Iterator[Row]]
    delimiter: str = ""
    sheet: str = ""


@contextmanager
def tables_in(path: Path) -> Iterator[list[Table]]:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UnreadableCodeFile(f"the code file cannot be opened: {error.strerror}") from None
    _check_size(path.stat().st_size)
    if start == b"\xd0\xcf\x11\xe0":
        raise UnreadableCodeFile("this is an old .xls or a password-protected workbook; save it as plain xlsx or CSV")
    if start == b"PK\x03\x04":
        with _sheets(path) as sheets:
            yield [Table(partial(_sheet_rows, sheet), sheet=sheet.title) for sheet in sheets]
    else:
        encoding = json.detect_encoding(start)
        _count_lines(path, encoding)
        lines = partial(_lines, path, encoding)
        delimited = [Table(partial(_delimited_rows, lines, delimiter), delimiter) for delimiter in "\t;,|"]
        yield [*delimited, Table(partial(_padded_rows, lines), SPACES)]


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableCodeFile(f"the code file holds more than {MAX_BYTES >> 20:,} MiB; split it")


def _count_lines(path: Path, encoding: str) -> None:
    """Refuse a file with too many lines early. Counting them is quick, while parsing them would take minutes."""
    count = 0
    with path.open(encoding=encoding, errors="replace") as file:
        while (text := file.read(1 << 20)) and "\0" not in text:
            count += text.count("\n")
            _check_line(count + (not text.endswith("\n")))


def _check_line(number: int) -> None:
    if number > MAX_ROWS:
        raise UnreadableCodeFile(f"the code file has more than {MAX_ROWS:,} lines; split it")


def _lines(path: Path, encoding: str) -> Iterator[str]:
    # A byte that does not decode becomes U+FFFD, and fails its row only if it is in a column that we read.
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            if "\0" in line:
                raise NotText(f"line {number} is not text; a code file is CSV, TSV or xlsx")
            if len(line) > MAX_LINE:
                raise UnreadableCodeFile(f"line {number} is longer than {MAX_LINE:,} characters")
            yield line


def _delimited_rows(lines: Callable[[], Iterator[str]], delimiter: str) -> Iterator[Row]:
    # csv reports no error for an unclosed quotation mark. We notice one because it swallows our end mark.
    reader = csv.reader(itertools.chain(lines(), [_END]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:  # The cell outgrew the reader's limit.
        pass
    raise UnreadableCodeFile(f"line {line} opens a quotation mark that is never closed")


def _padded_rows(lines: Callable[[], Iterator[str]]) -> Iterator[Row]:
    for number, line in enumerate(lines(), 1):
        # Where the code ends the line, single spaces inside it or inside the name do not separate columns.
        match = _NAME_THEN_CODE.fullmatch(line.strip())
        cells = [*re.split(r"\s{2,}|\t", match[1]), match[2]] if match else line.split()
        yield number, [cell.strip('"') for cell in cells]


@contextmanager
def _sheets(path: Path) -> Iterator[list[Any]]:
    import openpyxl

    with path.open("rb") as file:  # Given a path, openpyxl would judge the file by its extension.
        with _reading_workbook():
            with zipfile.ZipFile(file) as package:
                _check_size(sum(part.file_size for part in package.infolist()))
                if "[Content_Types].xml" not in package.namelist():
                    raise UnreadableCodeFile("this is a ZIP or OpenDocument file; save the list as xlsx or CSV")
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    rows = sheet.iter_rows()
    for number in itertools.count(1):
        with _reading_workbook():
            if (row := next(rows, None)) is None:
                return
            cells = [_cell_text(cell) for cell in row[:MAX_COLUMNS]]
        _check_line(number)
        yield number, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if abs(value) >= 1e15:  # Spreadsheets keep 15 digits.
        return Number(f"{value:.5E}")
    if value != int(value):
        return Number(value)
    zeros = cell.number_format if set(cell.number_format) == {"0"} else ""  # 12 that is shown as 0012.
    return Number(str(int(value)).zfill(len(zeros)))


@contextmanager
def _reading_workbook() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and drawings.
            yield
    except UnreadableCodeFile:
        raise
    except Exception as error:  # openpyxl lets out whatever its ZIP and XML readers raise.
        raise UnreadableCodeFile("this is not an xlsx workbook, or it is damaged") from error
