"""Make a `Source`, the database row that records one file of a batch."""

import hashlib
from typing import Any

from coding.ingest.paths import printable
from coding.models import Source
from coding.text.name_matching import name_key


def new_source(name: str, **fields: Any) -> Source:
    """An unsaved source. Its `place` is a hash of where the file is, so that a batch lists no file twice."""
    name = printable(name)
    where = [name, *(fields.get(key) for key in ("kind", "path", "upload", "locator"))]
    place = hashlib.sha256(repr(where).encode()).hexdigest()[:32]
    return Source(name=name, name_key=name_key(name), place=place, **fields)
