from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from coding.errors import Refused
from coding.ledger.decisions import Choice, decide
from coding.models import DecisionKind, How, Role, State, Tally
from coding.review.suspects import latest_search, page_of_cases, start_search
from coding.site.scheme import site_scheme
from coding.views.access import UserRequest, page
from coding.views.forms import valid_data
from coding.views.review.forms import DecisionForm
from coding.views.review.steps import last_step, redirect_back


@page(Role.REVIEWER, "GET", "POST")
def suspect_list(request: UserRequest) -> HttpResponse:
    if request.method == "POST":
        start_search(request.user)
        return redirect("suspects")
    twins, cursor = bool(request.GET.get("twins")), request.GET.get("after", "")
    cases, next_page = page_of_cases(twins, 15, cursor)
    context = {
        "cases": cases,
        "twins": twins,
        "page": {"after": next_page, "is_first": not cursor},
        "search": latest_search(),
        "references": Tally.by_state(demo=False)[State.CODED],
        "last_step": last_step(request),
    }
    return render(request, "review/suspects.html", context)


@page(Role.REVIEWER, "POST")
def judge_suspect(request: UserRequest, id: int) -> HttpResponse:
    """Confirm the image's code if the same one is sent, and correct it otherwise."""
    given = valid_data(DecisionForm(request.POST))
    if not (given["code"] or given["typed"]):
        raise Refused("Confirm the code, or give another one.")
    code = site_scheme().parse(given["code"] or given["typed"])
    if code == given["replaces"]:
        choice = Choice(id, code, code, DecisionKind.CONFIRMATION, how="")
    else:
        choice = Choice(id, code, given["replaces"], how=How.SUGGESTION if given["code"] else How.WORDS)
    return redirect_back(request, "suspects", after=decide(request.user, [choice]))


urlpatterns = [
    path("review/suspects/", suspect_list, name="suspects"),
    path("review/suspects/<int:id>/", judge_suspect, name="judge-suspect"),
]
