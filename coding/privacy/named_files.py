"""The files that a code file's rows can refer to, with their full paths. Notes and lists are left out."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from django.db.models import QuerySet

from coding.models import Batch, Source, Status
from coding.text.name_matching import extension_of, file_name_of

_COMPANION_EXTENSIONS = {
    ".csv", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".json", ".log", ".md", ".ods", ".pdf", ".rtf", ".tsv",
    ".txt", ".xls", ".xlsx", ".xml", ".yaml", ".yml",
}  # fmt: skip
_COMPANION_NAMES = {"dicomdir", "license", "readme"}
_LIST_FOLDER = re.compile(r"annot|code|csv|docs|label|list|meta|sheet|split|table|truth", re.IGNORECASE)


class NamedFile(NamedTuple):
    id: int
    batch_id: int
    name_key: str
    path: str
    status: str
    image_id: int | None


def stored_files() -> QuerySet[Source]:
    return Source.objects.filter(kind=Source.Kind.FILE).exclude(batch__origin=Batch.Origin.DEMO)


def named_files(sources: QuerySet[Source]) -> Iterator[NamedFile]:
    """These sources as files, with failed and skipped ones, which a row may mean, but not notes like `7.json`."""
    rows = sources.values_list("pk", "batch", "name_key", "name", "path", "locator", "status", "image")
    for pk, batch_id, key, name, path, locator, status, image_id in rows.iterator():
        if status not in (Status.SKIPPED, Status.FAILED) or not is_companion(name):
            yield NamedFile(pk, batch_id, key, whole_name(name, path, bool(locator)), status, image_id)


def whole_name(name: str, quoted_path: str, in_archive: bool) -> str:
    """A file's full path. Its name may lack folders, and would then match a row for another folder's 1.png."""
    if not quoted_path:
        return name
    path = unquote(quoted_path)
    if not in_archive:
        return posixpath.normpath(path)
    # The name starts with the archive's path as it was typed, which is the end of its whole path.
    ends = (place for place, character in enumerate(name) if character == "/" and path.endswith(name[:place]))
    return posixpath.normpath(path + name[end:]) if (end := max(ends, default=0)) else name


def is_sent_again(earlier: NamedFile, later: NamedFile) -> bool:
    """Whether `later` is the repaired or corrected copy of `earlier`."""
    return later.path == earlier.path and later.batch_id != earlier.batch_id and later.id > earlier.id


def is_folder_for_lists(name: str) -> bool:
    """Whether a folder's name, such as `labels`, says that its lists describe the folders beside it."""
    return bool(_LIST_FOLDER.search(name))


def is_companion(name: str) -> bool:
    """Whether the name is that of a note or a list, such as come with images."""
    file_name = file_name_of(name).lower()
    return extension_of(name) in _COMPANION_EXTENSIONS or file_name in _COMPANION_NAMES or file_name.startswith(".")
