"""A tag audit as CSV, as JSON, and as one page that needs no server."""

import csv
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

from coding.evaluation.tag_audit import Audit, Group, Verdict
from coding.evaluation.tag_audit_repairs import Proposal
from coding.site.scheme import site_scheme
from coding.text.spreadsheets import escape_formula

_OF_GROUP = ["device", "protocol", "checked", "disagreeing"]
COLUMNS = [*_OF_GROUP, "file", "tag", "tag_says", "pixels_say", "confidence", "code", "title"]
_UIDS = ["study_uid", "series_uid", "sop_uid"]
COLUMNS += [*_UIDS, "finding", "proposed", "proposed_from", "needs_person", "copy"]


def write_csv(audit: Audit, file: TextIO) -> None:
    """A row for each disagreement and proposal. The byte order mark makes Excel read devices' names as UTF-8."""
    file.write("\ufeff")
    writer = csv.DictWriter(file, COLUMNS)
    writer.writeheader()
    for row in _disagreements(audit) + _other_proposals(audit):
        writer.writerow({name: escape_formula(cell) if isinstance(cell, str) else cell for name, cell in row.items()})


def write_page(audit: Audit, file: TextIO) -> None:
    styles = Path(str(finders.find("css/base.css"))).read_text("utf-8")
    file.write(render_to_string("pacs/tag_audit.html", {"audit": audit, "groups": audit.groups(), "styles": styles}))


def as_json(audit: Audit) -> dict[str, Any]:
    return {
        **audit.counts,
        "groups": [_summary(group) for group in audit.groups()],
        "disagreements": _disagreements(audit),
        "proposals": _other_proposals(audit),
        "failures": [{"file": verdict.file, "error": verdict.reason} for verdict in audit.failures],
    }


def _summary(group: Group) -> dict[str, Any]:
    return dict(zip(_OF_GROUP, (group.device, group.protocol, group.checked, len(group.findings)), strict=True))


def _disagreements(audit: Audit) -> list[dict[str, Any]]:
    return [
        {
            **_summary(group),
            **_of_file(finding),
            **asdict(doubt),
            "finding": "wrong",
            **_of_proposal(next((each for each in finding.proposals if each.tag == doubt.tag), None)),
        }
        for group in audit.groups()
        for finding in group.findings
        for doubt in finding.doubts
    ]


def _other_proposals(audit: Audit) -> list[dict[str, Any]]:
    """The proposals for empty tags, and for those that only a confirmed code contradicts."""
    scheme = site_scheme()
    return [
        {
            "device": verdict.device,
            "protocol": verdict.protocol,
            **_of_file(verdict),
            "tag": each.tag,
            "tag_says": each.tag_says,
            "pixels_say": each.proposed if each.source == "pixels" else "",
            "confidence": each.confidence,
            "code": each.code,
            "title": scheme.describe(each.code)["title"],
            "finding": "wrong" if each.tag_says else "empty",
            **_of_proposal(each),
        }
        for verdict in audit.proposed
        for each in verdict.proposals
        if each.tag not in {doubt.tag for doubt in verdict.doubts}
    ]


def _of_file(verdict: Verdict) -> dict[str, Any]:
    uids = dict(zip(_UIDS, verdict.uids, strict=True))
    return {"file": verdict.file, **uids, "code": verdict.code, "title": verdict.title, "copy": verdict.copy}


def _of_proposal(proposal: Proposal | None) -> dict[str, Any]:
    if proposal is None:
        return {"proposed": "", "proposed_from": "", "needs_person": True}
    return {"proposed": proposal.proposed, "proposed_from": proposal.source, "needs_person": proposal.needs_person}
