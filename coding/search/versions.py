"""Move a site to a new version of the default descriptor, in the background."""

from coding.jobs.kinds import CONTINUE
from coding.jobs.queue import enqueue_housekeeping
from coding.ledger.recording import changing_references
from coding.models import Image, Job, Site, Vector
from coding.search.vectors import describe_next
from retrieval.methods import DEFAULT, method_named


def schedule() -> None:
    if Site.current().descriptor != method_named(DEFAULT).descriptor.key:
        enqueue_housekeeping("upgrade")


def upgrade(job: Job) -> object:
    """Searches stay on the old version until every image has the new one."""
    new = method_named(DEFAULT).descriptor
    old = Site.current().descriptor
    if old and describe_next(job, Image.objects.all(), new):
        return CONTINUE
    with changing_references() as site:
        if site.descriptor != new.key:
            Site.write(
                descriptor=new.key, calibration={}, calibrated_at_change=0, prediction_round=site.prediction_round + 1
            )
    outdated = Vector.objects.filter(descriptor__startswith=f"{new.name}-").exclude(descriptor=new.key)
    while ids := list(outdated.values_list("pk", flat=True)[:5000]):
        Vector.objects.filter(pk__in=ids).delete()
    return None
