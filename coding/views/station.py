"""The coding screen. The page is a frame; static/js/station/ fills it through the REST API."""

import hashlib
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.errors import Refused
from coding.filters import LARGEST_ID, filtered
from coding.models import Image, Role, Site
from coding.station.queue import ORDERS
from coding.station.queue_notes import rulings_for
from coding.station.queue_scope import FILTERS
from coding.views.access import UserRequest, page
from retrieval.scheme.tree import WIDTHS


class Opening(forms.Form):
    order = forms.ChoiceField(choices=ORDERS, required=False)
    image = forms.IntegerField(min_value=1, max_value=LARGEST_ID, required=False)


@page(Role.READER)
def code(request: UserRequest) -> HttpResponse:
    opening = Opening(request.GET)
    if not opening.is_valid():
        raise Refused(" ".join(f"{name}: {' '.join(map(str, errors))}" for name, errors in opening.errors.items()))
    filters = {name: value for name in FILTERS if (value := request.GET.get(name, "").strip())}
    filtered(Image.objects.none(), filters)
    order = opening.cleaned_data["order"]
    context: dict[str, Any] = {
        "start": {
            "reader": request.user.pk,
            # Unsent decisions wait in the browser, and must never reach another site that later has this address.
            "site": hashlib.sha256(f"station {Site.current().uid}".encode()).hexdigest()[:16],
            "queue_request": filters | ({"order": order} if order else {}),
            "image": opening.cleaned_data["image"],
            "orders": ORDERS,
        },
        "filters": filters,
        "axes": [(axis, range(1, width + 1)) for axis, width in WIDTHS.items()],
        "rulings": rulings_for(request.user),
    }
    return render(request, "station/code.html", context)


urlpatterns = [path("code/", code, name="code")]
