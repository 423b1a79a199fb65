"""Mend a DICOM header in which an item of a sequence lacks its end mark, which pydicom cannot read past."""

import re

_ITEM_END = b"\xfe\xff\x0d\xe0\0\0\0\0"
# Only items and sequences of undefined length have end marks.
_MARKS = re.compile(
    rb"(?P<item>\xfe\xff\x00\xe0\xff{4})|(?P<sequence>\xff{4}(?=\xfe\xff[\x00\xdd]\xe0))"
    rb"|(?P<item_end>\xfe\xff\x0d\xe0\0{4})|(?P<sequence_end>\xfe\xff\xdd\xe0\0{4})|(?P<pixels>\xe0\x7f\x10\x00)"
)


def with_items_closed(start: bytes) -> bytes | None:
    """The start of a file with the missing end marks put in, or None if none is missing."""
    opened: list[str] = []
    missing_at = []
    for mark in _MARKS.finditer(start):
        kind = mark.lastgroup
        if kind == "pixels" and not opened:
            break
        if kind in ("item", "sequence_end") and opened[-1:] == ["item"]:
            missing_at.append(mark.start())
            opened.pop()
        if kind in ("item", "sequence"):
            opened.append(kind)
        elif opened and kind == f"{opened[-1]}_end":
            opened.pop()
    edges = zip([0, *missing_at], [*missing_at, None], strict=True)
    return _ITEM_END.join(start[first:last] for first, last in edges) if missing_at else None
