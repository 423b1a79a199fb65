from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.filters import filtered, given_filters
from coding.ledger.decisions import code_seen_by
from coding.models import Image, Role, State, Tally
from coding.views.access import UserRequest, page
from coding.views.paging import page_of


@page(Role.READER)
def image_list(request: UserRequest) -> HttpResponse:
    shown = page_of(request, filtered(Image.objects.kept(), request.GET))
    counts = Tally.by_state()
    context = {
        "page": shown,
        "images": [(image, code_seen_by(request.user, image)) for image in shown.rows],
        "states": [(state, title, counts[state]) for state, title in State.choices if state != State.ERASED],
        "total": sum(counts.values()) - counts[State.ERASED],
        "is_filtered": bool(given_filters(request.GET)),
    }
    return render(request, "images.html", context)


urlpatterns = [path("images/", image_list, name="images")]
