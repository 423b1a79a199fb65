"""Name the likely cause when a code file's row matches no file."""

import re
from functools import cached_property

from django.db.models import QuerySet

from coding.ingest import archives
from coding.ingest.code_files import TOTAL, TOTAL_REASON
from coding.models import Source, Status

_MONTH = r"(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){{1,2}}"
    rf"|\d\d?[-. ]+{_MONTH}([- ]\d{{2,4}})?|{_MONTH}[- ]\d{{1,4}})"
    r"([ T]\d\d?:\d\d(:\d\d)?)?",
    re.IGNORECASE,
)
_DATE_REASON = (
    "it looks like a date: a spreadsheet such as Excel turns names like 3-1 or MAR1 into dates. "
    "Format the column as text and enter the names again"
)
_CODE_PAGE_REASON = (
    "an archive stores its file names in a Windows code page, an encoding other than UTF-8, so they cannot be "
    "compared. Unpack it on the computer that made it and import the folder, or pack it again with UTF-8 names"
)
_ZEROS_REASON = (
    "a file has this number with zeros in front, which a spreadsheet drops. "
    "Format the column as text and enter the names again"
)


class Causes:
    def __init__(self, files: QuerySet[Source]) -> None:
        """`files` are those that the rows could mean."""
        self._files = files

    def explain(self, name: str, reason: str) -> str:
        """The plain `reason` why no file was found, with its cause if one is known."""
        if TOTAL.fullmatch(name):
            return TOTAL_REASON
        if _DATE.fullmatch(name):
            return f"{reason}; {_DATE_REASON}"
        if not name.isascii() and self._has_code_page_names:
            return f"{reason}; {_CODE_PAGE_REASON}"
        if name in self._numbers_with_zeros:
            return f"{reason}; {_ZEROS_REASON}"
        return reason

    def of_file_not_imported(self, source_id: int) -> str:
        status, reason = Source.objects.filter(pk=source_id).values_list("status", "reason").first() or ("", "")
        outcome = "failed" if status == Status.FAILED else "was skipped"
        return f"its file was not imported, because it {outcome}: {reason}"

    @cached_property
    def _has_code_page_names(self) -> bool:
        return self._files.filter(reason__startswith=archives.CODE_PAGE_NOTE).exists()

    @cached_property
    def _numbers_with_zeros(self) -> set[str]:
        keys = self._files.filter(name_key__gte="0", name_key__lt="1").values_list("name_key", flat=True)
        return {key.lstrip("0") for key in keys.iterator() if key.isdecimal()}
