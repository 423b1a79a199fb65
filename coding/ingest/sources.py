"""Makes the row that stands for one file of a batch."""

import hashlib
from typing import Any

from coding.ingest import archives
from coding.models import Source
from coding.text.name_matching import name_key


def new_source(name: str, **fields: Any) -> Source:
    name = archives.printable(name)
    where = [name, *(fields.get(key) for key in ("kind", "path", "upload", "locator"))]
    place = hashlib.sha256(repr(where).encode()).hexdigest()[:32]
    return Source(name=name, name_key=name_key(name), place=place, **fields)
