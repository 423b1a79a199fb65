"""Take in another site's release. It can be run again after any interruption, and doubles nothing."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from coding import files
from coding.errors import Conflict
from coding.exports.chunks import in_chunks
from coding.imaging.stored import StoredScan
from coding.ingest import batches
from coding.ingest.applying_codes import Refusal, apply_rows
from coding.ingest.code_files import CodeRow
from coding.jobs.queue import Progress
from coding.models import AuditEvent, Batch, Flag, Image, LocalTerm, Release, ReleasedImage, Site, State, Tally, User
from coding.models.releases import Split
from coding.pseudonyms import keyed_digest, pseudonym
from coding.releases.catalogue import releases
from coding.releases.unpacking import Archive, BadRelease, Packed, open_archive
from coding.scratch import scratch_file
from coding.search.methods import default_descriptors, method_at
from coding.search.vectors import store_vectors
from coding.workflow.ledger import add_to_tallies, announce, changing_references
from coding.workflow.local_terms import add_term
from retrieval.confidence import Calibration
from retrieval.scheme import Entry, InvalidCode, official_scheme

CHUNK = 32


@dataclass
class _Arrival:
    packed: Packed
    image: Image
    """Unsaved. It has a stem if its files have been stored."""
    vectors: dict[str, bytes]


def import_release(admin: User | None, path: Path, progress: Progress) -> dict[str, Any]:
    with open_archive(path) as archive:
        total = archive.card["images"]
        archive.check(method_at(Site.current()).descriptor, lambda done, _: progress(done // 2, total))
        release = _open_release(admin, archive)
        was_known = release.finished
        images = iter([]) if was_known else archive.images()
        done = 0
        while chunk := list(itertools.islice(images, CHUNK)):
            _take_in(archive, release, chunk)
            done += len(chunk)
            progress((total + done) // 2, total)
        if not was_known:
            _flag_superseded(release)
        counts = {} if was_known else _finish(admin, archive, release)
    nothing = dict.fromkeys(("imported", "duplicate", "withdrawn", "coded_otherwise"), 0)
    return {"release": release.pk, "name": release.name, "known": was_known, **nothing, **counts}


def _open_release(admin: User | None, archive: Archive) -> Release:
    card = archive.card
    with changing_references():
        release = Release.objects.filter(checksum=archive.checksum).select_related("batch").first()
        if release and (release.finished or (release.batch and not release.batch.finished)):
            return release
        if release:  # Its batch was erased before it was whole.
            release.delete()
        _adopt_terms(admin, card)
        name = card["name"]
        if Release.objects.filter(name=name).exists():
            name = f"{name} ({archive.checksum[:12]})"
        batch = batches.open_batch(Batch.Origin.RELEASE, admin, label=f"Release {name}")
        return Release.objects.create(name=name, batch=batch, card_text=archive.card_text, checksum=archive.checksum)


def _adopt_terms(admin: User | None, card: dict[str, Any]) -> None:
    for term in card["local_terms"]:
        add_term(admin, term["kind"], term["axis"], term["path"], term["text"])
    # Not the cached scheme, which must not learn what this transaction may yet roll back.
    entries = LocalTerm.objects.filter(kind=LocalTerm.Kind.ENTRY).values_list("axis", "path", "text")
    scheme = official_scheme().extended(Entry(*entry) for entry in entries)
    try:
        for code in card["codes"]:
            scheme.parse(code)
    except InvalidCode as error:
        raise BadRelease(f"{error} It was cut under the scheme of {card['scheme_version']}") from None


def _take_in(archive: Archive, release: Release, chunk: Sequence[Packed]) -> None:
    site, numbered = Site.current(), release.images.filter(number__in=[packed.row.number for packed in chunk])
    done = set(numbered.values_list("number", flat=True))
    arrivals = [_store(site, archive, release, p) for p in chunk if p.row.salt and p.row.number not in done]
    try:
        with changing_references():
            batch = Batch.objects.get(pk=release.batch_id or 0)
            done = set(numbered.values_list("number", flat=True))
            if batch.finished and len(done) < len(chunk):
                raise Conflict("This release's batch has been erased, so its import has stopped.")
            _record(archive, release, batch, [a for a in arrivals if a.packed.row.number not in done])
            withdrawn = [p.row for p in chunk if not p.row.salt and p.row.number not in done]
            for row in withdrawn:
                row.release = release
            ReleasedImage.objects.bulk_create(withdrawn)
    finally:
        for image in (arrival.image for arrival in arrivals if arrival.image.stem):
            if not Image.objects.filter(file_digest=image.file_digest, stem=image.stem).exists():
                files.delete_image(image.stem)


def _store(site: Site, archive: Archive, release: Release, packed: Packed) -> _Arrival:
    row, origin = packed.row, archive.card["origin"]
    # Stands in for a source file's digest, and is the same in that site's next release.
    identity = keyed_digest(site, "released image", f"{origin}/{row.number}/{row.scan_digest}")
    image = Image(batch_id=release.batch_id or 0, file_digest=identity, scan_digest=row.scan_digest)
    if Image.objects.filter(file_digest=identity).exists():
        return _Arrival(packed, image, {})
    with scratch_file() as copy:
        archive.copy_scan(row, copy)
        with copy.open("rb") as file:
            scan = StoredScan(file)
            image.pixel_digest = scan.pixel_digest()
            picture, preview, thumbnail = scan.pictures()
        travelled = {archive.search["descriptor"]: packed.vector}
        vectors = {d.key: travelled.get(d.key) or d.to_bytes(d.describe(picture)) for d in default_descriptors(site)}
        # The same each time, so a second try overwrites what a killed first one left.
        image.stem = keyed_digest(site, "stem", f"{release.batch_id}/{row.number}")[:32]
        files.save_image(image.stem, copy, preview, thumbnail)
    image.rows, image.columns, image.frames, image.header = scan.rows, scan.columns, scan.frames, scan.header
    image.modality = str(scan.header.get("Modality", ""))[:16]
    image.flag = Flag.HEADER if scan.header.get("BurnedInAnnotation") == "YES" else ""
    image.study = pseudonym(site, "study", packed.study and f"{origin}/{packed.study}")
    image.series = pseudonym(site, "series", packed.series and f"{origin}/{packed.series}")
    return _Arrival(packed, image, vectors)


def _record(archive: Archive, release: Release, batch: Batch, arrivals: Sequence[_Arrival]) -> None:
    labels, splits, origin = {}, [], archive.card["origin"]
    for arrival in arrivals:
        row, image = arrival.packed.row, _known_image(release, arrival.image)
        if image is None and not arrival.image.stem:
            raise Conflict("An image of this release was erased during the import. Import it again.")
        if image is None:
            image = arrival.image
            image.save()
            store_vectors({image.pk: arrival.vectors})
            add_to_tallies({(False, State.UNCODED, ""): 1})
        row.release, row.image = release, image
        row.save()
        # An image that this site had by itself keeps its own patient.
        takes_patient = image.patient is None or image.file_digest == arrival.image.file_digest
        patient = f"{origin}/{row.patient}" if row.patient and takes_patient else None
        labels[image.pk] = CodeRow(row.number, "", row.code, row.finding or None, row.regions, patient)
        if row.split:
            splits.append(Split(image=image, side=row.split))
    refusals: list[Refusal] = []
    apply_rows(batch, labels, refusals)
    Split.objects.bulk_create(splits, ignore_conflicts=True)


def _known_image(release: Release, image: Image) -> Image | None:
    """The same image from an earlier release, or the same stored copy from elsewhere."""
    unclaimed = Image.objects.kept().filter(demo=False).exclude(Exists(release.images.filter(image=OuterRef("pk"))))
    if earlier := Image.objects.filter(file_digest=image.file_digest).first():
        return earlier
    return unclaimed.filter(pixel_digest=image.pixel_digest, scan_digest=image.scan_digest).first()


def _flag_superseded(release: Release) -> None:
    """Where two of a site's releases hold an image differently, it was blacked out or withdrawn there between them."""
    for other in releases().exclude(batch=None):
        if other.card["origin"] != release.card["origin"]:
            continue
        earlier, later = sorted((other, release), key=lambda of: of.card["created"])
        differently = later.images.filter(number=OuterRef("number")).exclude(scan_digest=OuterRef("scan_digest"))
        # What was erased here says nothing about the other site's copy.
        superseded = earlier.images.standing().filter(Exists(differently.exclude(image__state=State.ERASED)))
        for chunk in in_chunks(superseded, "image_id", "number"):
            with changing_references() as site:
                announce(site, [image_id for image_id, _ in chunk], flag=Flag.READER)


def _finish(admin: User | None, archive: Archive, release: Release) -> dict[str, int]:
    rows = release.images.exclude(image=None)
    present, new = rows.count(), rows.filter(image__batch=release.batch_id).count()
    otherwise = rows.exclude(image__code=F("code")).count()
    counts = {"imported": new, "duplicate": present - new}
    with changing_references() as site:
        if Release.objects.filter(pk=release.pk, finished=False).update(finished=True):
            Batch.objects.filter(pk=release.batch_id or 0, finished=None).update(
                closed=True, finished=timezone.now(), counts={**counts, "coded": present - otherwise}
            )
            if Tally.by_state(demo=False)[State.CODED] == new:
                _adopt_calibration(site, archive.search)
            AuditEvent.log(admin, "release imported", release=release.pk, batch=release.batch_id, count=present)
    return {**counts, "withdrawn": archive.card["images"] - present, "coded_otherwise": otherwise}


def _adopt_calibration(site: Site, search: dict[str, Any]) -> None:
    """So that a site with no other references is as sure as the first was, until workers have made its own."""
    key = method_at(site).descriptor.key
    if search["descriptor"] == key and _same_form(search["calibration"], Calibration().to_json()):
        Site.write(calibration=search["calibration"], descriptor=key)


def _same_form(given: Any, model: Any) -> bool:
    if isinstance(model, dict):
        return (
            isinstance(given, dict) and set(given) == set(model) and all(_same_form(given[k], model[k]) for k in model)
        )
    if isinstance(model, list | tuple):
        return isinstance(given, list) and len(given) == len(model) and all(map(_same_form, given, model))
    return isinstance(given, int | float) and abs(given) < 1e6
