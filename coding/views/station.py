"""The coding screen. The page starts empty, and static/js/station/ fills it through the REST API."""

import hashlib
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.filters import LARGEST_ID, filter_names, filtered, given_filters
from coding.ledger.history import rulings_for
from coding.models import Image, Role, Site
from coding.station.queue import ORDERS
from coding.views.access import UserRequest, page
from coding.views.forms import valid_data
from retrieval.advice import SURE
from retrieval.scheme.tree import WIDTHS


class CodingScreenForm(forms.Form):
    order = forms.ChoiceField(choices=ORDERS, required=False)
    image = forms.IntegerField(min_value=1, max_value=LARGEST_ID, required=False)


@page(Role.READER)
def code(request: UserRequest) -> HttpResponse:
    given = valid_data(CodingScreenForm(request.GET))
    filters, order = given_filters(request.GET, filter_names(state=False)), given["order"]
    filtered(Image.objects.none(), filters)  # Refuses an invalid filter before the screen opens.
    context: dict[str, Any] = {
        "start": {
            "reader": request.user.pk,
            # Unsent decisions wait in the browser, and must never reach another site that later has this address.
            "site": hashlib.sha256(f"station {Site.current().uid}".encode()).hexdigest()[:16],
            "queue_request": filters | ({"order": order} if order else {}),
            "image": given["image"],
            "orders": ORDERS,
            "sure": SURE,
        },
        "filters": filters,
        "axes": [(axis, range(1, width + 1)) for axis, width in WIDTHS.items()],
        "rulings": rulings_for(request.user),
    }
    return render(request, "station/code.html", context)


urlpatterns = [path("code/", code, name="code")]
