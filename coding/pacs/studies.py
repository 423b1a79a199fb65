"""Search a PACS for studies. The results hold only what is needed to choose a study, and are not stored."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

from coding.errors import Refused
from coding.models import PacsServer
from coding.pacs.dicomweb import PAGE, Match, Pacs, text_of

_SHOWN = ["StudyDescription", "ModalitiesInStudy", "NumberOfStudyRelatedInstances"]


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
        """Whether a study's description matches. A study without a description is taken to match, as the PACS says."""
        parts = self.description.casefold().split("*")
        return not description or all(part.strip() in description.casefold() for part in parts)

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


def find_studies(server: PacsServer, *, offset: int = 0, limit: int, **criteria: Any) -> Studies:
    """One page of matching studies, in the server's order. The keywords are the fields of `Criteria`."""
    wanted = Criteria(**criteria)
    query = {**wanted.query(), "includefield": _SHOWN}
    found: list[Study] = []
    with Pacs(server, unhurried=False) as pacs:
        matches = pacs.search(("studies",), query, "StudyInstanceUID", offset=offset, page=min(limit + 1, PAGE))
        for position, study in enumerate(map(_study, matches), offset):
            if wanted.fits(study.description):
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
