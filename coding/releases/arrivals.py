"""Take in a few images of another site's release: first their files, then their rows in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef

from coding.errors import Conflict
from coding.imaging.stored import StoredScan
from coding.ledger.recording import add_to_tallies, changing_references
from coding.models import Batch, Flag, Image, Release, ReleasedImage, Site, State, User
from coding.models.releases import ERASED_FIELDS, Removal
from coding.releases import blackouts
from coding.releases.labels import give_labels
from coding.releases.origins import Origin, add_changes
from coding.releases.unpacking import Archive, Packed
from coding.search.methods import default_descriptors
from coding.search.vectors import store_vectors
from coding.site.pseudonyms import keyed_digest, pseudonym
from coding.storage import files
from coding.storage.scratch import scratch_file


@dataclass
class _Arrival:
    row: ReleasedImage
    image: Image | None = None
    """Unsaved if no earlier release has it; it then has a stem if its files have been stored. None if withdrawn."""
    vectors: dict[str, bytes] = field(default_factory=dict)


def take_in(admin: User | None, archive: Archive, release: Release, chunk: Sequence[Packed]) -> None:
    site, origin, arrivals = Site.current(), Origin(release), []
    chunk = _still_to_do(release, chunk)
    numbers = [packed.row.number for packed in chunk]
    earlier = origin.latest_rows(numbers)
    erased = _erased_at(origin, numbers)
    try:
        for packed in chunk:
            row = packed.row
            if not row.salt or row.number in erased:
                arrivals.append(_Arrival(row))
            elif image := _from_another_release(admin, archive, release, row, earlier.get(row.number)):
                arrivals.append(_Arrival(row, image))
            else:
                arrivals.append(_Arrival(row) if origin.superseded_by else _store(site, archive, release, packed))
        with changing_references() as site:
            if chunk := _still_to_do(release, chunk):
                to_do = {packed.row.number for packed in chunk}
                _record(site, Origin(release), [arrival for arrival in arrivals if arrival.row.number in to_do])
    finally:
        for arrival in arrivals:
            new = arrival.image if arrival.vectors else None
            if new and not Image.objects.filter(file_digest=new.file_digest, stem=new.stem).exists():
                files.delete_image(new.stem)


def _still_to_do(release: Release, chunk: Sequence[Packed]) -> list[Packed]:
    """An image that was withheld from one archive of a release can still come with another."""
    rows = release.images.filter(number__in=[packed.row.number for packed in chunk])
    images = dict(rows.values_list("number", "image"))
    if Batch.objects.filter(pk=release.batch_id or 0, erased=True).exists():
        if len(images) < len(chunk):
            raise Conflict("This release's batch has been erased, so its import has stopped.")
        return []
    return [p for p in chunk if p.row.number not in images or (p.row.salt and not images[p.row.number])]


def _erased_at(origin: Origin, numbers: Sequence[int]) -> set[int]:
    removals = origin.removals().filter(number__in=numbers, reason=Removal.Reason.ERASED)
    return set(removals.values_list("number", flat=True))


def _from_another_release(
    admin: User | None, archive: Archive, release: Release, row: ReleasedImage, other: ReleasedImage | None
) -> Image | None:
    """The image that came under this number before. If it has been blacked out since, so it is here."""
    if not (other and (image := other.image)):
        return None
    if image.state == State.ERASED or row.scan_digest in (other.scan_digest, image.scan_digest):
        return image
    with scratch_file() as copy:
        archive.copy_scan(row, copy)
        with copy.open("rb") as file:
            if not blackouts.is_same_picture(image, StoredScan(file)):
                return None
        if blackouts.take_copy(admin, image, copy):
            with changing_references():
                add_changes(release, blacked_out=1)
    return image


def _store(site: Site, archive: Archive, release: Release, packed: Packed) -> _Arrival:
    row, origin = packed.row, archive.card["origin"]
    # Stands in for a source file's digest, and is the same in that site's next release.
    identity = keyed_digest(site, "released image", f"{origin}/{row.number}/{row.scan_digest}")
    image = Image(batch_id=release.batch_id or 0, file_digest=identity, scan_digest=row.scan_digest)
    if Image.objects.filter(file_digest=identity).exists():
        return _Arrival(row, image)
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
    return _Arrival(row, image, vectors)


def _record(site: Site, origin: Origin, arrivals: Sequence[_Arrival]) -> None:
    release, labels = origin.release, {}
    numbers = [arrival.row.number for arrival in arrivals]
    earlier, erased = origin.latest_rows(numbers), _erased_at(origin, numbers)
    listed = dict(release.images.filter(number__in=numbers).values_list("number", "pk"))
    for arrival in arrivals:
        row = arrival.row
        row.pk, row.release = listed.get(row.number), release
        row.image = None if row.number in erased else _image_for(origin, arrival)
        if row.image is None or row.image.state == State.ERASED:
            row.__dict__.update(ERASED_FIELDS)
        row.save()
        if row.image and row.salt:
            labels[row.image.pk] = row
        elif row.number in earlier and row.number not in listed:  # Its pixels were withheld, but its code has come.
            labels[earlier[row.number].image_id or 0] = row
    if not origin.superseded_by:
        give_labels(site, origin, labels, earlier)
        cleared = [row.number for row in labels.values() if row.salt]
        origin.removals().filter(number__in=cleared, reason=Removal.Reason.FLAGGED).delete()


def _image_for(origin: Origin, arrival: _Arrival) -> Image | None:
    if (image := arrival.image) is None or image.pk:
        return image and Image.objects.get(pk=image.pk)  # It may have been erased meanwhile.
    if known := _known_image(origin.release, image):
        return known
    if origin.superseded_by:
        return None
    if not image.stem:
        raise Conflict("An image of this release was erased during the import. Import it again.")
    image.save()
    store_vectors({image.pk: arrival.vectors})
    add_to_tallies({(False, State.UNCODED, ""): 1})
    add_changes(origin.release, imported=1)
    return image


def _known_image(release: Release, image: Image) -> Image | None:
    """The same image from an earlier release, or the same stored copy from elsewhere."""
    unclaimed = Image.objects.kept().filter(demo=False).exclude(Exists(release.images.filter(image=OuterRef("pk"))))
    if earlier := Image.objects.filter(file_digest=image.file_digest).first():
        return earlier
    return unclaimed.filter(pixel_digest=image.pixel_digest, scan_digest=image.scan_digest).first()
