"""Walk a table of any size in flat memory, holding no cursor open between chunks."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet


def in_chunks(rows: QuerySet[Any], key: str, *columns: str, size: int = 2000) -> Iterator[list[Any]]:
    """In the order of `key`, a positive and unique number. With `columns`, as tuples that start with the key."""
    ordered = rows.order_by(key).values_list(key, *columns) if columns else rows.order_by(key)
    after = 0
    while chunk := list(ordered.filter(**{f"{key}__gt": after})[:size]):
        after = chunk[-1][0] if columns else getattr(chunk[-1], key)
        yield chunk
