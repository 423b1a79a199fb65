"""Read a table of any size in chunks, with constant memory and no cursor left open between chunks."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet


def in_chunks(rows: QuerySet[Any], key: str, *columns: str, size: int = 2000) -> Iterator[list[Any]]:
    """Lists of rows in the order of `key`, a positive and unique number.

    The rows are model instances or, if `columns` are given, tuples that start with the key.
    """
    ordered = rows.order_by(key).values_list(key, *columns) if columns else rows.order_by(key)
    after = 0
    while chunk := list(ordered.filter(**{f"{key}__gt": after})[:size]):
        after = chunk[-1][0] if columns else getattr(chunk[-1], key)
        yield chunk
