"""Images that may show a name."""

import json

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.models import Flag, Image, Role
from coding.privacy import screening
from coding.views.access import UserRequest, page
from coding.views.paging import page_of
from coding.web.flagged_images import FlaggedImageSerializer

COUNTED_UP_TO = 10_000


@page(Role.REVIEWER)
def flagged(request: UserRequest) -> HttpResponse:
    images = Image.objects.filter(flag__in=Flag.values)
    shown = page_of(request, images, 24)
    context = {
        "page": shown,
        "images": [(image, json.dumps(FlaggedImageSerializer(image).data)) for image in shown.rows],
        "flagged": images[:COUNTED_UP_TO].count(),
        "unscreened": screening.unscreened()[:COUNTED_UP_TO].count(),
        "counted_up_to": COUNTED_UP_TO,
    }
    return render(request, "review/flagged.html", context)


urlpatterns = [path("review/flagged/", flagged, name="flagged")]
