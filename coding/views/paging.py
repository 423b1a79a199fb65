"""Pagination by id, so that a late page is as fast as the first. Templates show the links with parts/pages.html."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

Row = TypeVar("Row", bound=Model)


@dataclass
class Page(Generic[Row]):
    rows: list[Row]
    after: int | None
    """The id that the next page starts after."""
    is_first: bool


def page_of(request: HttpRequest, rows: QuerySet[Row], size: int = 60, *, newest_first: bool = False) -> Page[Row]:
    after = request.GET.get("after", "")
    is_first = not (after.isdecimal() and len(after) < 19)
    if not is_first:
        rows = rows.filter(pk__lt=int(after)) if newest_first else rows.filter(pk__gt=int(after))
    found = list(rows.order_by("-pk" if newest_first else "pk")[: size + 1])
    return Page(found[:size], found[size - 1].pk if len(found) > size else None, is_first)
