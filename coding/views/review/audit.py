from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.models import Role, User
from coding.views.access import UserRequest, page
from coding.views.paging import page_of
from coding.workflow import audit


@page(Role.ADMIN)
def audit_trail(request: UserRequest) -> HttpResponse:
    events = audit.events(request.GET.get("action", ""), request.GET.get("user", ""))
    shown = page_of(request, events, 100, newest_first=True)
    context = {
        "page": shown,
        "events": [(event, list(event.facts.items())) for event in shown.rows],
        "actions": audit.actions(),
        "names": User.objects.order_by("username").values_list("username", flat=True),
    }
    return render(request, "review/audit.html", context)


urlpatterns = [path("audit/", audit_trail, name="audit")]
