"""Find the code files among the files of a folder or an archive."""

from contextlib import suppress
from pathlib import Path

from coding.ingest import archives
from coding.ingest.code_files import UnknownColumns, UnreadableCodeFile, check_is_code_file
from coding.ingest.code_tables import NotText
from coding.models import Source, Status
from coding.site.scheme import site_scheme
from coding.storage.scratch import scratch_file
from coding.text.name_matching import extension_of

EXTENSIONS = (".csv", ".tsv", ".txt", ".xlsx")
NOT_USED = "not an image, and not used as a code file"


def recognise(source: Source, container: Path, *, use: bool = True) -> Source:
    """Mark an unsaved source as a code file if it is one. `container` is its file, or the archive that holds it."""
    extension = extension_of(source.name)
    if source.status != Status.WAITING or extension not in EXTENSIONS:
        return source
    # A file that is binary or cannot be opened is treated as an image, whose import reports what is wrong.
    with suppress(OSError, archives.BadArchive):
        try:
            _check(source, container, may_be_prose=extension == ".txt")
        except UnreadableCodeFile as error:
            if extension != ".txt" and isinstance(error, UnknownColumns) and use:
                source.kind = Source.Kind.TABLE
            elif extension != ".txt" and not isinstance(error, NotText) and container.is_file():
                source.status, source.reason = Status.SKIPPED, f"{NOT_USED}: {error}"
        else:
            if use:
                source.kind = Source.Kind.CODE_FILE
            else:
                source.status, source.reason = Status.SKIPPED, "a code file, not used because --codes names another"
    return source


def _check(source: Source, container: Path, may_be_prose: bool) -> None:
    scheme = site_scheme().tree
    if not container.is_file():
        raise UnreadableCodeFile("not a regular file")
    if not source.locator:
        check_is_code_file(container, scheme, may_be_prose=may_be_prose)
        return
    with scratch_file() as member:
        archives.extract(container, source.locator, member)
        check_is_code_file(member, scheme, may_be_prose=may_be_prose)
