"""Images that may show a name, and erasing a patient."""

import json

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from coding.api.review.flags import FlaggedImageSerializer
from coding.errors import Refused
from coding.image_filters import LARGEST_ID
from coding.models import Flag, Image, Role, Site
from coding.pseudonyms import patient_pseudonym
from coding.views.access import UserRequest, page
from coding.views.paging import page_of
from coding.views.review.forms import posted
from coding.workflow import erasing, screening

COUNTED_UP_TO = 10_000
IMAGES_SHOWN = 120


class PatientForm(forms.Form):
    patient_id = forms.CharField(max_length=200, required=False)
    issuer = forms.CharField(max_length=200, required=False)
    pseudonym = forms.IntegerField(min_value=0, max_value=LARGEST_ID, required=False)
    """Stands for the patient after the first request, so that no page ever holds the id."""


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


@page(Role.ADMIN, "GET", "POST")
def erase_patient(request: UserRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "review/erase_patient.html")
    given = posted(PatientForm, request)
    patient = given["pseudonym"]
    if patient is None:
        patient = patient_pseudonym(Site.current(), given["patient_id"], given["issuer"])
    if patient is None:
        raise Refused("An empty or placeholder id stands for no patient. Erase such images singly, or by batch.")
    images = erasing.images_of_patient(patient)
    if "erase" in request.POST:
        erased = erasing.erase_images(request.user, images)
        messages.success(request, f"Erased {erased:,} image{'' if erased == 1 else 's'}.")
        return redirect("erase-patient")
    context = {"pseudonym": str(patient), "count": images.count(), "images": images.order_by("pk")[:IMAGES_SHOWN]}
    return render(request, "review/erase_patient.html", context)


urlpatterns = [
    path("review/flagged/", flagged, name="flagged"),
    path("erase-patient/", erase_patient, name="erase-patient"),
]
