"""The coding screen. The page starts empty, and static/js/station/ fills it through the REST API."""

import hashlib
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.errors import Refused
from coding.filters import LARGEST_ID, filter_names, filtered, given_filters
from coding.ledger.history import rulings_for
from coding.models import AutocodingRun, Image, Role, Site
from coding.station.queue import ORDERS
from coding.views.access import UserRequest, page
from coding.views.forms import valid_data
from retrieval.advice import SURE
from retrieval.scheme.tree import WIDTHS


class CodingScreenForm(forms.Form):
    order = forms.ChoiceField(choices=ORDERS, required=False)
    image = forms.IntegerField(min_value=1, max_value=LARGEST_ID, required=False)
    autocoding = forms.ModelChoiceField(
        AutocodingRun.objects.all(), required=False, error_messages={"invalid_choice": "There is no such run."}
    )


@page(Role.READER)
def code(request: UserRequest) -> HttpResponse:
    filters, given, refused = given_filters(request.GET, filter_names(state=False)), {}, ""
    try:
        given = valid_data(CodingScreenForm(request.GET))
        filtered(Image.objects.none(), filters)
    except Refused as error:  # The screen opens all the same, with the reason in the queue's dialog.
        refused = str(error)
    order, run = request.GET.get("order"), given.get("autocoding")
    context: dict[str, Any] = {
        "start": {
            "reader": request.user.pk,
            # Unsent decisions wait in the browser, and must never reach another site that later has this address.
            "site": hashlib.sha256(f"station {Site.current().uid}".encode()).hexdigest()[:16],
            "queue_request": filters | ({"order": order} if order else {}) | ({"autocoding": run.pk} if run else {}),
            "image": given.get("image"),
            "refused": refused,
            "orders": ORDERS,
            "sure": SURE,
        },
        "filters": filters,
        "run": run,
        "axes": [(axis, range(1, width + 1)) for axis, width in WIDTHS.items()],
        "rulings": rulings_for(request.user),
    }
    return render(request, "station/code.html", context, status=400 if refused else 200)


urlpatterns = [path("code/", code, name="code")]
