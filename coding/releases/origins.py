"""The releases that this site has imported from one other site, which is called their origin."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from django.db.models import Max, QuerySet

from coding.models import Batch, Decision, How, Image, Release, ReleasedImage, Source, State
from coding.models.releases import ReleasedImageQuerySet, Removal


def time_cut(release: Release) -> datetime:
    return datetime.fromisoformat(release.card["created"]).astimezone(UTC)


def _in_order(releases: Iterable[Release]) -> list[Release]:
    """Sort releases, oldest first.

    Format 1 is timed only to the second. Of two from the same second, the one with the newest image is the later.
    """
    releases = list(releases)
    times = [time_cut(release) for release in releases]

    def place(release: Release) -> tuple[datetime, int, int]:
        if times.count(time_cut(release)) == 1:
            return time_cut(release), 0, 0
        last_number = release.last_number or release.images.aggregate(n=Max("number"))["n"] or 0
        return time_cut(release), last_number, release.pk

    return sorted(releases, key=place)


class Origin:
    """The site that `release` came from, with all the releases that we have from it at this moment."""

    def __init__(self, release: Release) -> None:
        self.release, self.key = release, release.card["origin"]
        imported = Release.objects.exclude(batch=None).exclude(finished=False, batch__erased=True)
        everyone = _in_order(imported.select_related("batch"))
        self.releases = [each for each in everyone if each.card["origin"] == self.key]
        self._foreign = [each for each in everyone if each.card["origin"] != self.key]
        latest = self.releases[-1] if self.releases else release
        self.superseded_by = None if latest.pk == release.pk else latest
        self.patient_list = f"release:{self.key}"

    def rows(self) -> ReleasedImageQuerySet:
        """The rows of its releases that have an image here."""
        return ReleasedImage.objects.filter(release__in=self.releases, image__isnull=False)

    def latest_rows(self, numbers: Collection[int]) -> dict[int, ReleasedImage]:
        """The newest row for each of these image numbers.

        Rows of images that were erased here are included, so that they stay erased, unless the whole batch was erased.
        """
        rows = self.rows().filter(number__in=numbers).exclude(image__state=State.ERASED, image__batch__erased=True)
        order = [release.pk for release in self.releases]
        return {
            row.number: row for row in sorted(rows.select_related("image"), key=lambda r: order.index(r.release_id))
        }

    def removals(self) -> QuerySet[Removal]:
        return Removal.objects.filter(origin=self.key)

    def with_another_source(self, image_ids: Collection[int]) -> set[int]:
        """The ids of the images that this site also has from a file of its own, or from a third site's release."""
        own = Image.objects.filter(pk__in=image_ids).exclude(batch__origin=Batch.Origin.RELEASE)
        third = ReleasedImage.objects.filter(release__in=self._foreign, image__in=image_ids)
        return {
            *own.values_list("pk", flat=True),
            *Source.objects.filter(image__in=image_ids).values_list("image", flat=True),
            *third.values_list("image", flat=True),
        }

    def third_sites_rows(self, image_ids: Collection[int]) -> dict[int, ReleasedImage]:
        """These images' rows in the latest release of each other origin, by image id."""
        latest = {release.card["origin"]: release for release in self._foreign}.values()
        rows = ReleasedImage.objects.filter(release__in=latest, image__in=image_ids).select_related("release")
        return {row.image_id or 0: row for row in rows}

    def made(self, decision: Decision) -> bool:
        """Whether one of its releases made this decision, rather than a reader or a code file here."""
        if decision.how != How.IMPORT:
            return False
        if decision.note:
            return any(decision.note.endswith(mention_of(release)) for release in self.releases)
        # Earlier versions left no note, but decided while the release was being imported.
        return any(
            release.batch and release.created <= decision.at <= (release.batch.finished or release.created)
            for release in self.releases
            if decision.code in release.card["codes"]
        )


def mention_of(release: Release) -> str:
    """The words that name a release at the end of a decision's note. `Origin.made` looks for them."""
    return f"release {release.name} ({release.checksum[:12]})."


def add_changes(release: Release, **counts: int) -> None:
    """Add to the import's counts. Call this in the transaction that makes the changes, so that no count is lost."""
    if any(counts.values()):
        changes = Release.objects.values_list("changes", flat=True).get(pk=release.pk)
        changes.update({name: changes.get(name, 0) + count for name, count in counts.items() if count})
        Release.objects.filter(pk=release.pk).update(changes=changes)
