"""What one person has decided lately, step by step, and how much of each step can still be undone."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, F, Min, Q

from coding.ledger.history import Event, event_of, not_undone
from coding.models import Decision, DecisionKind, How, State, User
from coding.site.scheme import SiteScheme, site_scheme

STEPS_SHOWN, EXAMPLES = 25, 3
DECISIONS_SEARCHED = 50_000
"""For one page. An admin's code files may have given a million codes, none of which is listed."""


@dataclass(frozen=True)
class Step:
    id: UUID
    first: Event
    images: int
    standing: int
    """How many of its images have not been decided again, so that an undo would change them."""
    undone: int
    has_one_code: bool
    examples: list[int]
    """Some of its images that have not been erased."""


def recent_steps(person: User, before: int | None = None) -> tuple[list[Step], int | None]:
    """The person's steps before a decision's id, newest first, and the id from which to look for older ones.

    Imported codes are left out, since their batch's page undoes them file by file.
    """
    own = Decision.objects.filter(reader=person).order_by("-pk")
    own = own.filter(pk__lt=before) if before else own
    oldest = next(iter(own.values_list("pk", flat=True)[DECISIONS_SEARCHED - 1 : DECISIONS_SEARCHED]), None)
    searched = own.filter(pk__gte=oldest or 0).exclude(kind__in=[DecisionKind.UNDO, DecisionKind.ERASURE])
    listed = searched.exclude(how=How.IMPORT).values_list("step", flat=True)
    steps: list[Step] = []
    scheme = site_scheme()
    while step := (listed.filter(pk__lt=steps[-1].first.id) if steps else listed).first():
        if len(steps) == STEPS_SHOWN:
            return steps, steps[-1].first.id
        steps.append(_step(person, step, scheme))
    return steps, min(oldest, steps[-1].first.id) if oldest and steps else oldest


def _step(person: User, step: UUID, scheme: SiteScheme) -> Step:
    decisions = Decision.objects.filter(step=step)
    counts = decisions.aggregate(
        first=Min("pk"),
        images=Count("pk"),
        standing=Count("pk", filter=Q(image__decision=F("pk"))),
        codes=Count("code", distinct=True),
    )
    first = Decision.objects.select_related("reader", "previous", "image").get(pk=counts["first"])
    undone = 0 if counts["standing"] == counts["images"] else counts["images"] - not_undone(decisions).count()
    examples = decisions.exclude(image__state=State.ERASED).values_list("image", flat=True)[:EXAMPLES]
    event = event_of(first, first.image, person, scheme)
    return Step(step, event, counts["images"], counts["standing"], undone, counts["codes"] == 1, list(examples))
