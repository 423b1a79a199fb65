"""The way of one file: checksum, read and de-identify, describe, store the files, record the rows."""

from dataclasses import dataclass, field
from pathlib import Path

from blake3 import blake3
from django.db.models import Exists, OuterRef

from coding.errors import Conflict, Retry
from coding.imaging.errors import NotAnImage, Unreadable
from coding.imaging.sandbox import identify_safely, prepare_safely
from coding.imaging.scan_info import Prepared
from coding.ingest.finishing import finish_if_done
from coding.ingest.source_bytes import SourceFiles, delete_unneeded_uploads, faults_of_the_file
from coding.jobs.queue import enqueue
from coding.ledger.recording import add_to_tallies, changing_references
from coding.models import Batch, Flag, Image, Job, Site, Source, State, Status
from coding.models.sources import PatientId
from coding.privacy import draft_files
from coding.privacy.patients.grouping import add_without_id
from coding.privacy.patients.ids import id_of, record_header
from coding.search.vectors import default_features, store_vectors
from coding.site.pseudonyms import pseudonym, stem_of
from coding.storage import files
from coding.storage.scratch import scratch_file

_UIDS = ("study_uid", "series_uid", "sop_uid", "sop_class_uid")
LARGEST_CHECKSUMMED = 16 << 30


class BatchEnded(Conflict):
    """Raised when a file arrives for a batch that has been erased or has finished meanwhile."""


@dataclass
class Arrival:
    """A source that has been read, and whose files are in storage, but which the database does not know yet."""

    source: Source
    image: Image | None = None
    vectors: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    patient_id: PatientId | None = None
    draft: Job | None = None
    """Deletes the files after a crash, if the source has no row yet that would lead to them."""


def ingest_sources(job: Job) -> None:
    site = Site.current()
    sources = list(Source.objects.filter(pk__in=job.arguments["sources"]).select_related("batch").order_by("id"))
    arrivals = []
    with SourceFiles() as waiting:
        for source in (source for source in sources if source.status == Status.WAITING):
            try:
                with waiting.path_of(source) as path:
                    arrivals.append(_read_or_refuse(site, source, path, describe=True))
            except (Unreadable, NotAnImage) as error:
                arrivals.append(_refused(source, error))
    _record(arrivals)
    if job.attempts > 1:  # A killed try may have left files for a source that came to nothing.
        for source in Source.objects.filter(pk__in=job.arguments["sources"]).exclude(status=Status.IMPORTED):
            files.delete_image(stem_of(site, source.batch_id, source.place))
    delete_unneeded_uploads({source.upload for source in sources})
    if job.batch_id:
        finish_if_done(job.batch_id)


def ingest_now(source: Source, path: Path, *, describe: bool = False) -> Source:
    """For a caller that holds the file and waits for the outcome. `source` has its batch, and need not be saved.

    On return the de-identified copy is safely stored, or the source says why not. Describing is left to a job.
    """
    return _record_one(_read_or_refuse(Site.current(), source, path, describe))


def refuse_now(source: Source, reason: str) -> Source:
    """Record as failed a file that could not even be taken in."""
    return _record_one(_refused(source, Unreadable(reason)))


def _record_one(arrival: Arrival) -> Source:
    if not _record([arrival]) and arrival.source.pk is None:
        raise BatchEnded("The batch has been erased or has finished.")
    return arrival.source


def _read_or_refuse(site: Site, source: Source, path: Path, describe: bool) -> Arrival:
    try:
        return _read(site, source, path, describe)
    except (Unreadable, NotAnImage) as error:
        # Its row of the report may hold a name, and must be found when the patient is erased.
        arrival, identity = _refused(source, error), identify_safely(path)
        arrival.patient_id = id_of(site, identity.patient_id, identity.issuer)
        return arrival


def _refused(source: Source, error: Exception) -> Arrival:
    source.status = Status.SKIPPED if isinstance(error, NotAnImage) else Status.FAILED
    return Arrival(source, notes=[str(error)])


def _read(site: Site, source: Source, path: Path, describe: bool) -> Arrival:
    with faults_of_the_file(source):
        if path.stat().st_size > LARGEST_CHECKSUMMED:
            raise Unreadable(f"file larger than {LARGEST_CHECKSUMMED >> 30} GiB")
        file_digest = files.digest_of(path, blake3)  # Four times as fast as SHA-256, and only we compare it.
    if Image.objects.filter(file_digest=file_digest).exists():
        return Arrival(source, Image(file_digest=file_digest))
    with scratch_file() as copy:
        prepared = prepare_safely(path, copy)
        for uid in _UIDS:
            setattr(source, uid, getattr(prepared.identity, uid).replace("\0", "")[:128])
        image = _new_image(site, source, prepared, file_digest, files.digest_of(copy))
        vectors = default_features(site, prepared.picture) if describe else {}
        draft = None if source.pk else draft_files.note(image.stem, file_digest)
        files.save_image(image.stem, copy, prepared.preview, prepared.thumbnail)
    patient_id = id_of(site, prepared.identity.patient_id, prepared.identity.issuer)
    return Arrival(source, image, vectors, list(prepared.notes), patient_id, draft)


def _new_image(site: Site, source: Source, prepared: Prepared, file_digest: str, scan_digest: str) -> Image:
    identity, demo = prepared.identity, source.batch.origin == Batch.Origin.DEMO
    return Image(
        batch=source.batch,
        demo=demo,
        stem=stem_of(site, source.batch_id, source.place),
        rows=prepared.rows,
        columns=prepared.columns,
        frames=prepared.frames,
        header=prepared.header,
        modality=str(prepared.header.get("Modality", ""))[:16],
        file_digest=file_digest,
        pixel_digest=prepared.pixel_digest,
        scan_digest=scan_digest,
        study=pseudonym(site, "study", identity.study_uid),
        series=pseudonym(site, "series", identity.series_uid and f"{identity.patient_key}/{identity.series_uid}"),
        instance=pseudonym(site, "instance", identity.sop_uid),
        flag=Flag.HEADER if prepared.header.get("BurnedInAnnotation") == "YES" else "",
        screened=demo,
    )


def _record(arrivals: list[Arrival]) -> int:
    """One transaction for all, in which duplicates are told for certain. Returns how many were still wanted."""
    with changing_references() as site:
        saved = [arrival.source.pk for arrival in arrivals if arrival.source.pk]
        waiting = set(Source.objects.filter(pk__in=saved, status=Status.WAITING).values_list("pk", flat=True))
        # Erasing ends a batch under this same lock, so nothing can slip in after it.
        batches = Batch.objects.filter(pk__in={arrival.source.batch_id for arrival in arrivals}, finished=None)
        unfinished = set(batches.values_list("pk", flat=True))
        ours = [a for a in arrivals if a.source.batch_id in unfinished and a.source.pk in {None, *waiting}]
        for arrival in ours:
            if arrival.image:
                _place(arrival, arrival.image)
            if arrival.draft and arrival.source.status == Status.IMPORTED and not draft_files.keep(arrival.draft):
                raise Retry("Storing the image took too long.")
            arrival.source.reason = "; ".join(arrival.notes)
            arrival.source.save()
            if given := arrival.patient_id:
                given.image = arrival.source.image
                given.source = None if given.image else arrival.source
                record_header(site, given)
            elif arrival.image and arrival.image.pk:
                add_without_id(site, arrival.image.pk)
        new = [(arrival.image, arrival.vectors) for arrival in ours if arrival.image and arrival.image.pk]
        store_vectors({image.pk: vectors for image, vectors in new})
        for demo in (False, True):
            add_to_tallies({(demo, State.UNCODED, ""): sum(image.demo == demo for image, _ in new)})
        if undescribed := [image.pk for image, vectors in new if not vectors]:
            enqueue("describe", {"images": undescribed}, batch=new[0][0].batch)
    for arrival in arrivals:
        _delete_unused_files(arrival)
    return len(ours)


def _delete_unused_files(arrival: Arrival) -> None:
    if (image := arrival.image) and image.stem and not image.pk:
        # A worker whose lease ran out may have done the same source, and then these files are its image's.
        if not Image.objects.filter(file_digest=image.file_digest, stem=image.stem).exists():
            files.delete_image(image.stem)
        if arrival.draft:
            arrival.draft.delete()


def _place(arrival: Arrival, image: Image) -> None:
    source = arrival.source
    if twin := Image.objects.filter(file_digest=image.file_digest).only("id").first():
        source.status, source.image, arrival.notes = Status.DUPLICATE, twin, ["the same bytes as a stored image"]
        return
    if not image.stem:
        source.status, arrival.notes = Status.FAILED, ["its twin was erased during the import; import it again"]
        return
    same_uid = Image.objects.filter(instance=image.instance).only("id") if image.instance else Image.objects.none()
    same_pixels = Image.objects.filter(pixel_digest=image.pixel_digest).only("id").first()
    twins = same_uid.filter(pixel_digest=image.pixel_digest)
    other_ids = PatientId.objects.none()
    if arrival.patient_id:  # Or erasing one of two patients would take the other's image too.
        headers = PatientId.objects.filter(origin=PatientId.Origin.HEADER)
        other_ids = headers.exclude(pseudonym=arrival.patient_id.pseudonym)
        twins = twins.exclude(Exists(other_ids.filter(image=OuterRef("pk"))))
    if same_pixels and (twin := twins.first()):
        source.status, source.image = Status.DUPLICATE, twin
        arrival.notes = ["the same SOP Instance UID and pixels as a stored image"]
        return
    if namesake := same_uid.exclude(pixel_digest=image.pixel_digest).first():
        arrival.notes.append(f"the same SOP Instance UID as image {namesake.pk}, but other pixels")
    if same_pixels:
        others = other_ids.filter(image=same_pixels).exists()
        arrival.notes.append(f"the same pixels as image {same_pixels.pk}{', of another patient' if others else ''}")
    image.save()
    source.status, source.image = Status.IMPORTED, image
