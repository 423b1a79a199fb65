"""Import studies from a PACS as a batch.

The batch's sources are the list of work, so a pull resumes wherever it stopped, and its job holds no UID. Each chosen
study starts as one source, which is then replaced by a source for each of its instances.
"""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from pydicom import config
from pydicom.uid import UID

from coding.errors import Refused
from coding.imaging.transfer_syntaxes import is_image_class
from coding.ingest import batches
from coding.ingest.finishing import finish_if_done
from coding.ingest.stages import ingest_now
from coding.jobs.kinds import CONTINUE
from coding.jobs.queue import enqueue
from coding.models import Batch, Job, PacsServer, Site, Source, Status, User
from coding.models.pacs import Instance
from coding.pacs.abandoned_batches import give_up
from coding.pacs.client import Match, Pacs, PacsError, TransientError, text_of
from coding.pacs.connecting import connect
from coding.pacs.servers import server_of
from coding.pacs.studies import find_studies
from coding.site.pseudonyms import keyed_digest
from coding.storage.scratch import scratch_file

MAX_STUDIES = 5000
SOURCES_PER_TURN = 8
ROUNDS = 3
"""How often an instance is tried. After a transient error, it waits until the others have had their turn."""

_WENT_ELSEWHERE = "The PACS says that it moved the instance, but this site's receiver did not get it."
_WITHOUT_IMAGES = ("SR", "PR", "KO", "DOC")
"""Modalities that tell what is no image, where a PACS does not give the SOP class."""


def start_pull(
    admin: User,
    server: PacsServer,
    *,
    studies: Sequence[str] = (),
    every: bool = False,
    label: str = "",
    **criteria: Any,
) -> Batch:
    """Start importing `studies`, or with `every` all that fit the criteria.

    If the criteria name a modality, series of other modalities are skipped. While the same request is still being
    worked on, its batch is returned.
    """
    if every and studies:
        raise Refused("Choose some studies or every one that fits, but not both.")
    if every:
        studies = [
            study.uid for study in find_studies(server, limit=MAX_STUDIES + 1, to_the_end=True, **criteria).results
        ]
    if not studies:
        raise Refused("No study is chosen or fits, so there is nothing to import.")
    if len(studies) > MAX_STUDIES:
        raise Refused(f"One batch takes at most {MAX_STUDIES:,} studies. Narrow the dates.")
    modality = criteria.get("modality", "").upper()
    with transaction.atomic():
        key = "pull:" + keyed_digest(Site.locked(), "pull", repr([server.pk, sorted(studies), modality, label]))[:32]
        if same := Batch.objects.filter(pk__in=Job.objects.filter(key=key, ended=None).values("batch")).first():
            return same
        batch = batches.open_batch(Batch.Origin.PACS, admin, label=label)
        Source.objects.bulk_create(
            batches.new_source(uid, batch=batch, study_uid=uid) for uid in dict.fromkeys(studies)
        )
        arguments = {"server": server.pk, "modality": modality, "round": 1, "after": 0}
        enqueue("pull", arguments, key=key, batch=batch, user=admin)
        batches.close(batch)
    batch.refresh_from_db()
    return batch


def pull_job(job: Job) -> object:
    assert job.batch
    state = job.arguments
    waiting = job.batch.sources.filter(status=Status.WAITING).select_related("batch").order_by("id")
    try:
        with connect(server_of(job)) as pacs:
            turn = list(waiting.filter(pk__gt=state["after"])[:SOURCES_PER_TURN])
            for source in turn:
                state["after"] = source.pk
                if waiting.filter(pk=source.pk).exists():  # The pull may have been stopped or erased meanwhile.
                    _pull(pacs, source, state["modality"], last_round=state["round"] >= ROUNDS)
    except Refused as error:
        give_up(job.batch, str(error))
        raise
    if not turn:
        state.update(round=state["round"] + 1, after=0)
    if waiting.exists():
        return CONTINUE
    finish_if_done(job.batch.pk)
    return {"batch": job.batch.pk}


def _pull(pacs: Pacs, source: Source, modality: str, *, last_round: bool) -> None:
    try:
        if not source.sop_uid:
            _list_instances(pacs, source, modality)
            return
        with scratch_file() as path:
            if pacs.retrieve(Instance.of(source), path):
                ingest_now(source, path)
            else:  # If our receiver got it, the source waits no longer.
                _set_status(source, Status.FAILED, _WENT_ELSEWHERE)
    except PacsError as error:
        pacs.raise_if_unavailable(error)
        if last_round or not isinstance(error, TransientError):
            _set_status(source, Status.FAILED, str(error))


def _list_instances(pacs: Pacs, study: Source, modality: str) -> None:
    matches = pacs.instances(study.study_uid, ["SeriesInstanceUID", "SOPClassUID", "Modality"])
    instances = [_instance(study, match, modality) for match in matches]
    if not instances:
        _set_status(study, Status.FAILED, "The PACS has no instances of this study.")
        return
    with transaction.atomic():
        deleted, _ = Source.objects.filter(pk=study.pk, status=Status.WAITING).delete()
        if deleted:  # Else the batch was erased or stopped meanwhile.
            Source.objects.bulk_create(instances, ignore_conflicts=True)


def _instance(study: Source, match: Match, modality: str) -> Source:
    series, instance, sop_class = (
        text_of(match, keyword)[:128] for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
    )
    source = batches.new_source(f"{study.study_uid}/{series}/{instance}", batch=study.batch)
    kind = UID(sop_class, config.IGNORE)
    if kind.type == "SOP Class" and not is_image_class(kind):
        source.status, source.reason = Status.SKIPPED, f"not an image: DICOM {kind.name.removesuffix(' Storage')}"
    elif not sop_class and text_of(match, "Modality") in _WITHOUT_IMAGES:
        source.status, source.reason = Status.SKIPPED, f"not an image: modality {text_of(match, 'Modality')}"
    elif modality and text_of(match, "Modality").upper() not in ("", modality):
        source.status, source.reason = Status.SKIPPED, f"of another modality than {modality}"
    else:
        source.study_uid, source.series_uid, source.sop_uid = study.study_uid, series, instance
        source.sop_class_uid = sop_class
    return source


def _set_status(source: Source, status: str, reason: str) -> None:
    Source.objects.filter(pk=source.pk, status=Status.WAITING).update(status=status, reason=reason)
