"""Stored predictions for lists and queues, and the site's own calibration. Workers refresh both when idle."""

from django.db import transaction
from django.db.models import QuerySet

from coding.jobs.kinds import CONTINUE
from coding.jobs.queue import enqueue_housekeeping
from coding.ledger import stored_predictions
from coding.ledger.recording import regions_as_known
from coding.models import Image, Job, Site, State, Tally
from coding.search.live_index import private_index
from coding.search.methods import method_at
from coding.search.results import Query, advice_for, rank, subject_of
from coding.search.vectors import VectorGone
from retrieval.confidence import Calibration
from retrieval.trials import leave_one_out, sample_rows

CHUNK = 64
REFRESH_AFTER, RECALIBRATE_AFTER = 0.02, 0.1
"""The share of the references that must change before predictions, or the calibration, are computed again."""
CALIBRATION_TRIALS = 1000
FEWEST_TO_CALIBRATE = 20


def outdated(site: Site) -> QuerySet[Image]:
    return Image.objects.filter(state=State.UNCODED, prediction_round__lt=site.prediction_round)


def schedule() -> None:
    site = Site.current()
    references = Tally.by_state()[State.CODED]
    if _calibration_is_due(site, references):
        enqueue_housekeeping("calibrate")
    if outdated(site).exists():
        enqueue_housekeeping("predict")
    elif _changed_since(site.predicted_at_change, REFRESH_AFTER * references):
        Site.write(prediction_round=site.prediction_round + 1, predicted_at_change=site.change)
        enqueue_housekeeping("predict")


def _calibration_is_due(site: Site, references: int) -> bool:
    return references >= FEWEST_TO_CALIBRATE and _changed_since(
        site.calibrated_at_change, RECALIBRATE_AFTER * references
    )


def calibrate_if_due() -> None:
    if _calibration_is_due(Site.current(), Tally.by_state()[State.CODED]):
        calibrate()


def _changed_since(change: int, images: float) -> bool:
    return Image.objects.filter(change__gt=change).values("pk")[int(images) :].exists()


def predict(job: Job) -> object:
    site = Site.current()
    images = list(outdated(site).select_related("batch").order_by("prediction_round")[:CHUNK])
    method = method_at(site)
    for image in images:
        try:
            subject = subject_of(image, method)
        except VectorGone:
            continue
        ranking = rank(site, subject, Query())
        advice = advice_for(site, ranking, subject)
        best = advice.suggestions[0] if advice.suggestions else None
        image.predicted_code, image.confidence = (best.code, best.confidence) if best else ("", 0)
        codes = dict(Image.objects.filter(pk__in=ranking.ids).values_list("pk", "code"))
        image.predicted_from = next((pk for pk in ranking.ids if codes[pk] == image.predicted_code), None)
        image.unfamiliar, image.novelty = advice.unfamiliar, advice.novelty
    with transaction.atomic():
        for image in images:
            stored_predictions.store(image, site.prediction_round, regions_as_known(image))
    return CONTINUE if images else None


def calibrate(job: Job | None = None) -> None:
    site = Site.current()
    references = private_index(method_at(site)).references
    try:
        trials = list(leave_one_out(references, sample_rows(references, CALIBRATION_TRIALS)))
    except VectorGone:
        return  # Still due, so it will be queued again.
    calibration = Calibration.fit(trials).to_json() if len(trials) >= FEWEST_TO_CALIBRATE else {}
    Site.objects.filter(pk=site.pk, descriptor=site.descriptor).update(
        calibration=calibration, calibrated_at_change=site.change, predicted_at_change=0
    )
