"""A tag audit as CSV, as JSON, and as one page that needs no server."""

import csv
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

from coding.evaluation.tag_audit import Audit, Group
from coding.text.spreadsheets import escape_formula

_OF_GROUP = ["device", "protocol", "checked", "disagreeing"]
COLUMNS = [*_OF_GROUP, "file", "tag", "tag_says", "pixels_say", "confidence", "code", "title"]


def write_csv(audit: Audit, file: TextIO) -> None:
    """A row for each disagreement. The byte order mark makes Excel read devices' names as UTF-8."""
    file.write("\ufeff")
    writer = csv.DictWriter(file, COLUMNS)
    writer.writeheader()
    for row in _rows(audit):
        writer.writerow({name: escape_formula(cell) if isinstance(cell, str) else cell for name, cell in row.items()})


def write_page(audit: Audit, file: TextIO) -> None:
    styles = Path(str(finders.find("css/base.css"))).read_text("utf-8")
    file.write(render_to_string("pacs/tag_audit.html", {"audit": audit, "groups": audit.groups(), "styles": styles}))


def as_json(audit: Audit) -> dict[str, Any]:
    return {
        **audit.counts,
        "groups": [_summary(group) for group in audit.groups()],
        "disagreements": _rows(audit),
        "failures": [{"file": verdict.file, "error": verdict.reason} for verdict in audit.failures],
    }


def _summary(group: Group) -> dict[str, Any]:
    return dict(zip(_OF_GROUP, (group.device, group.protocol, group.checked, len(group.findings)), strict=True))


def _rows(audit: Audit) -> list[dict[str, Any]]:
    return [
        {**_summary(group), "file": finding.file, **asdict(doubt), "code": finding.code, "title": finding.title}
        for group in audit.groups()
        for finding in group.findings
        for doubt in finding.doubts
    ]
