"""Store a new image, whether it comes from a file or from another site's release.

The steps are `store_files`, then `record` in a transaction, then `delete_unused_files` whatever the outcome.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from coding.errors import Retry
from coding.ledger.recording import add_to_tallies
from coding.models import Image, Job, State
from coding.privacy import draft_files, screening
from coding.search.vectors import store_vectors
from coding.storage import files


class Scan(Protocol):
    """What is known of a de-identified copy once it has been read."""

    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @property
    def frames(self) -> int: ...
    @property
    def header(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class NewImage:
    """An image whose files are in storage, but which has no row in the database yet."""

    image: Image
    vectors: dict[str, bytes] = field(default_factory=dict)
    draft: Job | None = None
    """The job that deletes the files if the image is never recorded."""


def fill_in(image: Image, scan: Scan) -> None:
    """Set the fields that follow from the de-identified copy."""
    image.rows, image.columns, image.frames, image.header = scan.rows, scan.columns, scan.frames, scan.header
    image.modality = str(scan.header.get("Modality", ""))[:16]
    screening.set_initial_state(image)


def store_files(
    image: Image, copy: Path, preview: bytes, thumbnail: bytes, vectors: dict[str, bytes], *, has_source: bool = False
) -> NewImage:
    """Call this outside any transaction. `has_source` says that a saved `Source` already leads to these files."""
    draft = None if has_source else draft_files.note(image.stem, image.file_digest, image.batch_id)
    files.save_image(image.stem, copy, preview, thumbnail)
    return NewImage(image, vectors, draft)


def record(new: NewImage) -> None:
    """Save the image as uncoded, with its vectors. Call this in `changing_references`, after looking for duplicates."""
    if new.draft and not draft_files.keep(new.draft):
        raise Retry("Storing the image took too long.")
    new.image.save()
    store_vectors({new.image.pk: new.vectors})
    add_to_tallies({(new.image.demo, State.UNCODED, ""): 1})


def delete_unused_files(new: NewImage) -> None:
    """Delete the files unless an image has them. That may be the image of another worker that did the same source."""
    if not draft_files.is_in_use(new.image.stem, new.image.file_digest):
        files.delete_image(new.image.stem)
        if new.draft:
            new.draft.delete()
