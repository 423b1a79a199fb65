"""Which images an export holds, and each one's labels."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import Case, F, QuerySet, Value, When

from coding.errors import Refused
from coding.filters import IMAGE_FILTERS, filtered, given_filters, leaves_unspecified
from coding.models import Image, Release, State
from coding.models.images import starts_like
from coding.models.releases import Partition
from coding.site.pseudonyms import format_pseudonym
from coding.storage.chunks import in_chunks

ANY_STATE = "any"
STATES = [*(state for state in State.values if state != State.ERASED), ANY_STATE]
FILTERS = (*IMAGE_FILTERS, "split")

SIDE_IN_USE = Case(When(split__apart=False, then=F("split__side")), default=Value(""))


class Row(NamedTuple):
    image_id: int
    code: str
    finding: str
    given_regions: str | None
    patient: str
    split: str
    modality: str


def export_filters(values: Mapping[str, Any]) -> dict[str, str]:
    """The image filters and the split, where `values` sets them."""
    return given_filters(values, FILTERS)


class Selection:
    """The rows of an export: by default the real references, or a release's images with the labels that it froze."""

    def __init__(self, filters: Mapping[str, Any], release: Release | None = None, demo: bool = False) -> None:
        given = export_filters(filters)
        state, side = given.pop("state", State.CODED), given.pop("split", None)
        if side and side not in Partition.values:
            raise Refused(f"split: choose from {', '.join(Partition.values)}.")
        images = filtered(Image.objects.kept(), given if state == ANY_STATE else {**given, "state": state})
        self.release = release
        self.rows: QuerySet[Any]
        if release is None:
            self.rows = images.filter(demo=demo).annotate(side=SIDE_IN_USE)
        elif demo or state not in (State.CODED, ANY_STATE):
            raise Refused("A release holds only real references. Leave out the state and the demo, or the release.")
        else:
            self.rows = _released(release, given).annotate(side=F("split"))
        if side:
            self.rows = self.rows.filter(side=side)

    def chunks(self) -> Iterator[list[Row]]:
        if self.release:
            columns = "code", "finding", "regions", "patient", "side", "image__modality"
            for chunk in in_chunks(self.rows, "image_id", *columns):
                yield list(map(Row._make, chunk))
        else:
            for chunk in in_chunks(self.rows, "pk", "code", "finding", "given_regions", "patient", "side", "modality"):
                yield [Row._make((*row[:4], format_pseudonym(row[4]), *row[5:])) for row in chunk]


def _released(release: Release, given: dict[str, str]) -> QuerySet[Any]:
    """Code, region and finding are matched as the release froze them. Other filters look at the image as it is now."""
    rows: QuerySet[Any] = release.images.standing()
    prefix, axis = given.pop("code", ""), given.pop("unspecified", "")
    if prefix or axis:
        codes = (code for code in release.card["codes"] if starts_like(code, prefix))
        rows = rows.filter(code__in=[c for c in codes if not axis or leaves_unspecified(c, axis)])
    labels: dict[str, str] = {name: given.pop(name) for name in ("region", "finding") if name in given}
    return filtered(rows.filter(image__in=filtered(Image.objects.all(), given)) if given else rows, labels)
