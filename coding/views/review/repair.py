"""Pages that find the images which adopted a wrong code, and that recode a selection."""

from itertools import islice

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from coding.errors import Refused
from coding.ledger.decisions import MOST_IN_ONE_STEP, is_second_reader
from coding.models import Role
from coding.review import recoding, tracing
from coding.views.access import UserRequest, page
from coding.views.forms import valid_data
from coding.views.review.image import kept_image
from coding.views.review.steps import last_step, redirect_back

FOLLOWERS_SHOWN = 300


class RecodeForm(forms.Form):
    fingerprint = forms.CharField(max_length=64)
    note = forms.CharField(max_length=1000, required=False)


@page(Role.REVIEWER, "GET", "POST")
def trace(request: UserRequest, id: int) -> HttpResponse:
    image = kept_image(id)
    if request.method == "POST":
        ticked = [int(value) for value in request.POST.getlist("images") if value.isdecimal() and len(value) < 19]
        if not ticked and "all" not in request.POST:
            raise Refused("Tick the images to reopen.")
        reopened = tracing.reopen_followers(request.user, image, None if "all" in request.POST else ticked)
        return redirect_back(request, "trace", id, after=reopened)
    followers = list(islice(tracing.followers_of(image, request.user), MOST_IN_ONE_STEP))
    followers.sort(key=lambda follower: not follower.outdated)
    context = {
        "image": image,
        "blind": is_second_reader(request.user, image),
        "followers": followers[:FOLLOWERS_SHOWN],
        "found": len(followers),
        "outdated": sum(follower.outdated for follower in followers),
        "last_step": last_step(request),
    }
    return render(request, "review/trace.html", context)


@page(Role.REVIEWER)
def corrections(request: UserRequest) -> HttpResponse:
    return render(request, "review/corrections.html", {"corrected": tracing.corrections_with_followers(request.user)})


@page(Role.REVIEWER, "GET", "POST")
def recode(request: UserRequest) -> HttpResponse:
    """The selection and the pattern are in the address, for the preview and for applying it alike."""
    pattern = request.GET.get("pattern", "")
    if request.method == "POST":
        decisions = recoding.recode(request.user, request.GET, pattern, **valid_data(RecodeForm(request.POST)))
        return redirect(reverse("recode", query={"step": decisions[0].step}))
    context: dict[str, object] = {"last_step": last_step(request)}
    if pattern:
        try:
            context["plan"] = recoding.preview_recode(request.GET, pattern)
        except Refused as error:
            context["refusal"] = str(error)
    return render(request, "review/recode.html", context)


urlpatterns = [
    path("images/<int:id>/trace/", trace, name="trace"),
    path("review/corrections/", corrections, name="corrections"),
    path("review/recode/", recode, name="recode"),
]
