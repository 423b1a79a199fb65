"""Images: the list of everything, where a reader can also tick images and give them one code."""

from collections.abc import Mapping

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.filters import IMAGE_FILTERS, filtered
from coding.ledger.decisions import is_second_reader
from coding.models import Image, Role, State, Tally, User
from coding.station.bulk import arranged
from coding.views import ticking
from coding.views.access import UserRequest, page
from coding.views.paging import page_of

PAGE, ARRANGED_PAGE = 60, 240
MOST_COUNTED = 10_000


@page(Role.READER, "GET", "HEAD", "POST")
def image_list(request: UserRequest) -> HttpResponse:
    if request.method == "POST":
        return ticking.submit(request)
    filters, problem = ticking.checked_filters(request, IMAGE_FILTERS)
    matching = Image.objects.none() if problem else filtered(Image.objects.kept(), filters)
    is_arranged = request.GET.get("order") == "similar"
    shown = page_of(request, matching.select_related("decision"), ARRANGED_PAGE if is_arranged else PAGE)
    back = ticking.came_back(request)
    images = back or (_like_with_like(request.user, shown.rows) if is_arranged else shown.rows)
    counts = {state: count for state, count in Tally.by_state().items() if state != State.ERASED}
    is_narrowed = bool(filters.keys() - {"state"})
    context = {
        **ticking.grid(request, images),
        "page": shown,
        "came_back": bool(back),
        "states": _tabs(counts),
        "is_filtered": bool(filters),
        "is_narrowed": is_narrowed,
        "filter_problem": problem,
    }
    if is_narrowed:
        found = matching.values("pk")[: MOST_COUNTED + 1].count()
        context |= {"found": min(found, MOST_COUNTED), "found_more": found > MOST_COUNTED}
    else:
        context["found"] = counts.get(filters["state"], 0) if filters else sum(counts.values())
    return render(request, "images.html", context)


def _tabs(counts: Mapping[str, int]) -> list[tuple[str, str, int]]:
    return [("", "All", sum(counts.values())), *((state, State(state).label, n) for state, n in counts.items())]


def _like_with_like(reader: User, images: list[Image]) -> list[Image]:
    """An image that must be read blind comes last, since the codes beside it would be its neighbours' codes."""
    blind = [image for image in images if is_second_reader(reader, image)]
    return [*arranged([image for image in images if image not in blind]), *blind]


urlpatterns = [path("images/", image_list, name="images")]
