from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from coding.models import Role, User
from coding.review import audit_trail
from coding.views.access import UserRequest, page
from coding.views.paging import page_of

COUNTED_FROM = 5
"""A longer list is shown with its length."""


@page(Role.ADMIN)
def audit_page(request: UserRequest) -> HttpResponse:
    events = audit_trail.events(request.GET.get("action", ""), request.GET.get("user", ""))
    shown = page_of(request, events, 100, newest_first=True)
    context = {
        "page": shown,
        "events": [(event, list(map(_in_words, event.facts.items()))) for event in shown.rows],
        "actions": audit_trail.actions(),
        "names": User.objects.order_by("username").values_list("username", flat=True),
    }
    return render(request, "review/audit.html", context)


def _in_words(fact: tuple[str, object]) -> tuple[str, str]:
    name, value = fact
    count = f" ({len(value):,})" if isinstance(value, list) and len(value) > COUNTED_FROM else ""
    return name.replace("_", " ") + count, _value_in_words(value)


def _value_in_words(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict():
            return _value_in_words([" ".join(_in_words(fact)) for fact in value.items()])
        case list():
            return ", ".join(map(_value_in_words, value)) or "none"
    return "none" if value is None else str(value)


urlpatterns = [path("audit/", audit_page, name="audit")]
