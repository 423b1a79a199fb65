"""Start, stop and take back a run, and give its next images."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from coding.autocoding.progress import count_decided
from coding.errors import Conflict, Forbidden, Refused
from coding.filters import filtered, for_audit_trail, given_filters
from coding.jobs.queue import enqueue
from coding.ledger import decisions, freezing
from coding.ledger.recording import changing_references
from coding.models import AuditEvent, AutocodingRun, Decision, Image, Job, JobState, Phase, RunImage, Site, State, User
from coding.models.autocoding import ACTIVE_PHASES

DEFAULT_TARGET = 0.95
LOWEST_TARGET, HIGHEST_TARGET = 0.5, 0.999
CHUNK = 2000
"""The most images that one transaction changes."""


def active_runs() -> QuerySet[AutocodingRun]:
    return AutocodingRun.objects.filter(phase__in=ACTIVE_PHASES)


def start(user: User, target: float = DEFAULT_TARGET, filters: Mapping[str, Any] | None = None) -> AutocodingRun:
    """Start a run on the uncoded images that pass the filters, without those that are in another active run.

    Demo images are taken only if no real image is.
    """
    _require_reviewer(user)
    if not LOWEST_TARGET <= target <= HIGHEST_TARGET:
        raise Refused(f"The target is a share from {LOWEST_TARGET} to {HIGHEST_TARGET}, such as {DEFAULT_TARGET}.")
    filters = given_filters(filters or {})
    waiting = filtered(Image.objects.filter(state=State.UNCODED), filters)
    with changing_references() as site:
        taken = RunImage.objects.filter(run__in=list(active_runs().values_list("pk", flat=True)), image=OuterRef("pk"))
        free = waiting.filter(~Exists(taken))
        if not free.exists():
            if waiting.exists():
                raise Conflict("All of these images are in a run that has not ended. Finish or stop that one first.")
            raise Refused("No uncoded image passes these filters.")
        run = AutocodingRun.objects.create(
            created_by=user,
            target=target,
            filters=for_audit_trail(filters),
            demo=not free.filter(demo=False).exists(),
            after_decision=last_decision(),
            change=site.change - 1,
        )
        run.images = _add_images(run, free.filter(demo=run.demo))
        run.save()
        AuditEvent.log(user, "autocoding started", run=run.pk, target=target, images=run.images, filters=run.filters)
        wake(run)
    return run


def _add_images(run: AutocodingRun, images: QuerySet[Image]) -> int:
    """One statement, since a run may have hundreds of thousands of images and others wait for the transaction."""
    fields = [field for field in RunImage._meta.concrete_fields if field.name not in ("id", "image")]
    fields = [field for field in fields if not field.null]
    select, parameters = images.values_list("pk").query.sql_with_params()
    columns, slots = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO coding_runimage ({columns}, image_id) SELECT {slots}, chosen.* FROM ({select}) chosen",
            [*(getattr(RunImage(run=run), field.attname) for field in fields), *parameters],
        )
        return cursor.rowcount


def stop(user: User, run: AutocodingRun) -> None:
    """End an active run without automatic codes. What people have decided stays."""
    _require_reviewer(user)
    with changing_references():
        run.refresh_from_db()
        if not run.is_active:
            raise Conflict("This run has ended already.")
        if run.checks and run.checks[-1]["outcome"] == "passed":
            raise Conflict("This run has passed its check. Once it is done, it can be taken back.")
        if run.checks:
            run.checks[-1]["outcome"] = "abandoned"
        end(run, Phase.STOPPED)
        AuditEvent.log(user, "autocoding stopped", run=run.pk)
        if freezing.thaw(run, CHUNK) == CHUNK:
            wake(run)


def take_back(user: User, run: AutocodingRun) -> None:
    """Make the run's automatic images uncoded again. Those that a person has decided since keep that decision.

    A job continues the work for a large run.
    """
    _require_reviewer(user)
    with changing_references():
        run.refresh_from_db()
        if run.taken_back:
            raise Conflict("This run has been taken back already.")
        if run.phase != Phase.DONE or not run.automatic:
            raise Conflict("This run has no automatic codes to take back.")
        run.taken_back = timezone.now()
        run.save()
        AuditEvent.log(user, "autocoding taken back", run=run.pk)
        if take_back_some(run, user) == CHUNK:
            enqueue("take_back_run", {"run": run.pk}, user=user)


def take_back_some(run: AutocodingRun, user: User | None) -> int:
    with changing_references() as site:
        images = list(automatic_images(run).select_related("decision__previous")[:CHUNK])
        standing = [image.decision for image in images if image.decision]
        for decision, image in zip(standing, images, strict=True):
            decision.image = image
        return len(decisions.take_back(site, user, standing))


def automatic_images(run: AutocodingRun) -> QuerySet[Image]:
    """The images that still have the automatic code from this run."""
    return Image.objects.filter(state=State.AUTOMATIC, decision__step=run.step)


def next_images(run: AutocodingRun, free: QuerySet[Image], count: int) -> list[int]:
    """Up to `count` of the `free` images that the run wants next. Once it is done, those that it left to people."""
    if run.phase == Phase.DONE and not run.taken_back:
        return list(free.filter(images_of(run)).order_by("id").values_list("pk", flat=True)[:count])
    if not run.is_active:
        return []
    wake(run)
    read_once = free.filter(images_of(run), state=State.SECOND_READING).order_by("id").values_list("pk", flat=True)
    offered = set(free.filter(pk__in=run.ahead).values_list("pk", flat=True))
    return list(dict.fromkeys([*read_once[:count], *filter(offered.__contains__, run.ahead)]))[:count]


def images_of(run: AutocodingRun) -> Q:
    return Q(Exists(RunImage.objects.filter(run=run, image=OuterRef("pk"))))


def wake(run: AutocodingRun) -> None:
    """Have a worker take the run's next step."""
    enqueue("autocode", {"run": run.pk}, key=f"autocode:{run.pk}")


def wake_those_behind() -> None:
    """A periodic check, for decisions made outside the runs' queues. A job that has just failed is not repeated."""
    behind = list(active_runs().filter(change__lt=Site.current().change).only("pk"))
    for run in behind:
        failed = Job.objects.filter(key=f"autocode:{run.pk}", state=JobState.FAILED)
        if not failed.filter(ended__gt=timezone.now() - timedelta(minutes=10)).exists():
            wake(run)


def end(run: AutocodingRun, phase: Phase) -> None:
    run.phase, run.ended, run.decided, run.ahead = phase, timezone.now(), count_decided(run), []
    run.save()


def last_decision() -> int:
    return Decision.objects.aggregate(last=Max("pk"))["last"] or 0


def _require_reviewer(user: User) -> None:
    if not user.is_reviewer:
        raise Forbidden("Only a reviewer can start, stop or take back a run.")
