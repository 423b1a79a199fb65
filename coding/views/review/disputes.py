from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.errors import Refused
from coding.models import How, Role, Site, State, Tally
from coding.review.disputes import dispute_about, disputed, rule
from coding.site.scheme import site_scheme
from coding.views.access import UserRequest, page
from coding.views.forms import valid_data
from coding.views.paging import page_of
from coding.views.review.forms import DecisionForm
from coding.views.review.steps import last_step, redirect_back


@page(Role.REVIEWER)
def dispute_list(request: UserRequest) -> HttpResponse:
    shown, site = page_of(request, disputed(), 10), Site.current()
    context = {
        "page": shown,
        "disputes": [dispute_about(image, request.user, site_scheme(site)) for image in shown.rows],
        "counts": Tally.by_state(),
        "share": site.second_reading_share,
        "last_step": last_step(request),
    }
    return render(request, "review/disputes.html", context)


@page(Role.REVIEWER, "POST")
def give_ruling(request: UserRequest, id: int) -> HttpResponse:
    given = valid_data(DecisionForm(request.POST))
    code = None if State.UNCODABLE in request.POST else given["code"] or given["typed"]
    if code == "":
        raise Refused("Choose one of the readings, or give another code.")
    how = "" if given["code"] else How.WORDS
    return redirect_back(request, "disputes", after=[rule(request.user, id, code, given["note"], how)])


urlpatterns = [
    path("review/disputes/", dispute_list, name="disputes"),
    path("review/disputes/<int:id>/", give_ruling, name="ruling"),
]
