from uuid import UUID, uuid4

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from coding.errors import Refused
from coding.filters import filter_names, given_filters
from coding.ledger.decisions import undo
from coding.models import Role, Site
from coding.search.predictions import outdated
from coding.site.scheme import site_scheme
from coding.station import bulk, queue
from coding.text.wording import counted
from coding.views.access import UserRequest, page

KEPT_IN_SESSION = 500
"""How many unticked images, and how many steps to undo, the session keeps."""


@page(Role.READER, "GET", "POST")
def bulk_page(request: UserRequest) -> HttpResponse:
    session = request.session
    if request.method == "POST":
        _undo(request) if "undo" in request.POST else _confirm(request)
        return redirect(request.get_full_path())
    queue.unreserve(request.user, session.get("bulk_held", []))
    filters = given_filters(request.GET, filter_names(state=False, coded=False))
    available = bulk.on_offer(request.user, filters, session.get("bulk_unticked", []))
    groups = bulk.groups(available)
    asked = request.GET.get("suggestion")
    code = asked if asked in dict(groups) else next((code for code, _ in groups), None)
    images = bulk.take(request.user, available, code) if code else []
    session["bulk_held"] = [image.pk for image in images]
    context = {
        "groups": groups[:40],
        "suggestion": site_scheme().describe(code) if code else None,
        "images": images,
        "is_filtered": bool(filters),
        "step": uuid4(),
        "can_undo": bool(session.get("bulk_steps")),
        "predicting": not images and outdated(Site.current()).exists(),
    }
    return render(request, "browse/bulk.html", context)


def _confirm(request: UserRequest) -> None:
    try:
        ticked, shown = ([int(value) for value in request.POST.getlist(name)] for name in ("image", "shown"))
        step = UUID(request.POST.get("step", ""))
    except ValueError:
        raise Refused("The form could not be read. Reload the page.") from None
    unticked = [image_id for image_id in shown if image_id not in ticked]
    if bulk.confirm(request.user, request.POST.get("code", ""), ticked, step):
        _remember(request, "bulk_steps", [str(step)])
    _remember(request, "bulk_unticked", unticked)
    left = f" {len(unticked)} left for the coding screen." if unticked else ""
    messages.success(request, f"Confirmed {counted(len(ticked), 'image')}.{left}")


def _undo(request: UserRequest) -> None:
    *earlier, last = request.session.get("bulk_steps") or [None]
    request.session["bulk_steps"] = earlier
    if last:
        count = len(undo(request.user, UUID(last)))
        messages.success(request, f"Took back {counted(count, 'image')}.")


def _remember(request: UserRequest, name: str, values: list[int] | list[str]) -> None:
    request.session[name] = list(dict.fromkeys([*request.session.get(name, []), *values]))[-KEPT_IN_SESSION:]


urlpatterns = [path("bulk/", bulk_page, name="bulk")]
