"""Search a PACS for studies. The results hold only what is needed to choose a study, and are not stored."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from coding.errors import Refused
from coding.models import PacsServer
from coding.pacs.client import Match, text_of
from coding.pacs.connecting import connect

MAX_READ = 2000
"""Studies that one page of a search reads. It matters only where we must filter them, because the PACS cannot."""
MAX_SERIES_SEARCHES = 200
"""The same limit, for a PACS that must be asked for the modalities of each study."""

_SHOWN = ["StudyDate", "StudyDescription", "ModalitiesInStudy", "NumberOfStudyRelatedInstances"]


@dataclass(frozen=True)
class Criteria:
    date_from: date | None = None
    date_to: date | None = None
    modality: str = ""
    description: str = ""

    def query(self) -> dict[str, str]:
        if self.date_from and self.date_to and self.date_from > self.date_to:
            raise Refused("The first date is after the last.")
        dates = "-".join(day.isoformat().replace("-", "") if day else "" for day in (self.date_from, self.date_to))
        asked = {
            "StudyDate": "" if dates == "-" else dates,
            "ModalitiesInStudy": self.modality.upper(),
            "StudyDescription": self._wildcard(),
        }
        return {keyword: value for keyword, value in asked.items() if value}

    def fits(self, description: str) -> bool:
        parts = self.description.casefold().split("*")
        return all(part.strip() in description.casefold() for part in parts)

    def _wildcard(self) -> str:
        """The description as a pattern for the PACS, with * in place of spaces and punctuation.

        Orthanc does not decode %20, and other servers split values at a comma. `fits` filters the results exactly.
        """
        words = re.findall("[A-Za-z0-9]+", self.description) or re.findall(r"\w+", self.description)
        return f"*{'*'.join(words)}*" if words else ""


@dataclass(frozen=True)
class Study:
    uid: str
    date: date | None
    modalities: list[str]
    description: str
    instances: int | None


@dataclass(frozen=True)
class Studies:
    results: list[Study]
    next_offset: int | None


def find_studies(
    server: PacsServer, *, offset: int = 0, limit: int, to_the_end: bool = False, **criteria: Any
) -> Studies:
    """One page of matching studies, in the server's order. The keywords are the fields of `Criteria`.

    Without `to_the_end`, a page may be short or empty although more follow, so that no one waits for minutes.
    """
    wanted, series_searches = Criteria(**criteria), 0
    asked, modality = wanted.query(), wanted.modality.upper()
    found: list[Study] = []
    with connect(server, unhurried=False) as pacs:
        keys = pacs.searchable(asked)
        matches = pacs.studies(keys, _SHOWN, offset, limit + 1 if keys == asked else MAX_READ)
        for position, study in enumerate(map(_study, matches), offset):
            if not to_the_end and (position - offset >= MAX_READ or series_searches >= MAX_SERIES_SEARCHES):
                return Studies(found, position)
            # A PACS may match a description that it does not return.
            if not (wanted.fits(study.description) or ("StudyDescription" in keys and not study.description)):
                continue
            if modality and not study.modalities:
                series_searches += 1
                of_series = {text_of(series, "Modality") for series in pacs.series(study.uid)}
                study = replace(study, modalities=sorted(of_series - {""}))
            if modality and study.modalities and modality not in map(str.upper, study.modalities):
                continue
            if len(found) == limit:
                return Studies(found, position)
            found.append(study)
    return Studies(found, None)


def _study(match: Match) -> Study:
    try:
        day = date.fromisoformat(text_of(match, "StudyDate").replace(".", ""))
    except ValueError:
        day = None
    instances = text_of(match, "NumberOfStudyRelatedInstances")
    return Study(
        text_of(match, "StudyInstanceUID"),
        day,
        [modality for modality in text_of(match, "ModalitiesInStudy").split("\\") if modality],
        text_of(match, "StudyDescription"),
        int(instances) if instances.isdecimal() else None,
    )
