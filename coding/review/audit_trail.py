"""Reading the audit trail."""

from django.db.models import QuerySet

from coding.models import AuditEvent


def events(action: str = "", user: str = "") -> QuerySet[AuditEvent]:
    """The events with this action and by the user with this name. An empty value matches all."""
    wanted = {"action": action, "actor__username": user}
    return AuditEvent.objects.select_related("actor").filter(**{key: value for key, value in wanted.items() if value})


def actions() -> list[str]:
    """The actions that occur in the trail. Each takes one index lookup, where DISTINCT would read every event."""
    found = [""]
    names = AuditEvent.objects.order_by("action").values_list("action", flat=True)
    while name := names.filter(action__gt=found[-1]).first():
        found.append(name)
    return found[1:]
