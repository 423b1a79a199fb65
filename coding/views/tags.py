"""Template tags, available in every template."""

from typing import Any

from django import template
from django.urls import reverse

from coding.jobs.kinds import KINDS
from coding.models import Batch, Job, Role
from coding.site.scheme import site_scheme
from coding.text.wording import confidence_in_percent
from retrieval.scheme import AXES
from retrieval.scheme.regions import REGIONS

register = template.Library()
register.filter("confidence", confidence_in_percent)

MENU = {
    "": [
        ("Code", "code", Role.READER),
        ("Bulk", "bulk", Role.READER),
        ("Images", "images", Role.READER),
        ("Gallery", "gallery", Role.READER),
        ("Search", "search", Role.CLIENT),
        ("Dashboard", "dashboard", Role.READER),
    ],
    "Review": [
        ("Disputes", "disputes", Role.REVIEWER),
        ("Suspects", "suspects", Role.REVIEWER),
        ("Flagged images", "flagged", Role.REVIEWER),
        ("Recode", "recode", Role.REVIEWER),
        ("Agreement", "agreement", Role.REVIEWER),
        ("Evaluation", "evaluation", Role.REVIEWER),
        ("Compare methods", "comparison", Role.REVIEWER),
        ("Export", "exports", Role.REVIEWER),
        ("Releases", "releases", Role.REVIEWER),
    ],
    "Admin": [
        ("Import", "batches", Role.ADMIN),
        ("PACS", "pacs", Role.ADMIN),
        ("Users and tokens", "users", Role.ADMIN),
        ("Own codes", "local-terms", Role.ADMIN),
        ("Erase a patient", "erase-patient", Role.ADMIN),
        ("Audit trail", "audit", Role.ADMIN),
    ],
}


@register.simple_tag(takes_context=True)
def menu(context: template.Context) -> list[tuple[str, list[tuple[str, str]]]]:
    request, groups = context["request"], []
    for group, entries in MENU.items():
        if links := [(title, reverse(name)) for title, name, role in entries if request.user.has_role(role)]:
            groups.append((group, links))
    return groups


@register.inclusion_tag("parts/code.html", takes_context=True)
def code(context: template.Context, value: str | None) -> dict[str, Any]:
    """A code with its words."""
    page: dict[Any, Any] = context.render_context.dicts[0]  # One look at the scheme for each page.
    if value and "scheme" not in page:
        page["scheme"] = site_scheme()
    return {"described": page["scheme"].describe(value) if value else None}


@register.simple_tag
def filter_choices() -> dict[str, object]:
    return {"batches": Batch.objects.order_by("-id")[:200], "regions": REGIONS, "axes": AXES}


@register.filter
def percent(share: float | None, decimals: int = 1) -> str:
    return "\u2013" if share is None or share == "" else f"{100 * share:.{decimals}f}%"


@register.filter
def job_title(job: Job) -> str:
    return KINDS[job.kind].title
