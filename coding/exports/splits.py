"""Train, validation and test. A side is given once and stored, since any formula would move images as codes change."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db import connection
from django.db.models import Count, F, Q, QuerySet

from coding.ledger.recording import changing_references
from coding.models import Image
from coding.models.images import group_of
from coding.models.releases import Partition
from coding.storage.chunks import in_chunks

SEED = 2008
SHARES = {Partition.TRAIN.value: 0.8, Partition.VALIDATION.value: 0.1, Partition.TEST.value: 0.1}
CHUNK = 4000

Group = int | str
"""Images that must stay together: a patient's; with no patient, a study's; with neither, those with equal pixels."""
Stratum = tuple[bool, str]
Filled = defaultdict[Stratum, Counter[str]]

_TIES = ("patient", "study", "pixel_digest")


class _Candidate(NamedTuple):
    id: int
    change: int
    demo: bool
    code: str
    finding: str
    patient: int | None
    study: int | None
    pixel_digest: str
    split__side: str | None


def assign_splits() -> None:
    """Give a side to each labelled image that has none, and look again at those whose patient may have changed."""
    labelled = Image.objects.filter(Q(code__gt="") | Q(finding__gt="") | Q(given_regions__isnull=False))
    due = labelled.filter(Q(split=None) | Q(split__change__lt=F("change")))
    filled = None
    for chunk in in_chunks(due, "pk", "change", size=CHUNK):
        if filled is None:
            filled = sides_so_far()
        with changing_references():
            assign(due.filter(pk__range=(chunk[0][0], chunk[-1][0])), filled)


def sides_so_far() -> Filled:
    filled: Filled = defaultdict(Counter)
    used = Image.objects.kept().filter(split__apart=False)
    for demo, code, finding, side, images in used.values_list("demo", "code", "finding", "split__side").annotate(
        images=Count("pk")
    ):
        filled[demo, code or finding][side] += images
    return filled


def assign(images: QuerySet[Image], filled: Filled) -> None:
    """Only while the references are locked."""
    groups: dict[Group, list[_Candidate]] = defaultdict(list)
    for image in map(_Candidate._make, images.order_by("pk").values_list(*_Candidate._fields)):
        groups[_group(image.patient, image.study, image.pixel_digest)].append(image)
    settled = _settled_sides(groups)
    splits = []
    for lot, group in sorted((_lot(members), group) for group, members in groups.items()):
        members = groups[group]
        new = [(image.demo, image.code or image.finding) for image in members if not image.split__side]
        side = settled.get(group) or _commonest_side(members) or _neediest_side(new, filled, lot)
        for stratum in new:
            filled[stratum][side] += 1
        for image in members:
            own = image.split__side or side
            splits.append((image.id, own, own != side, image.change))
    _store(splits)


def _store(splits: Sequence[tuple[int, str, bool, int]]) -> None:
    """In SQL, since the ORM would take longer over this than a first export takes over all else."""
    with connection.cursor() as cursor:
        for start in range(0, len(splits), CHUNK):
            chunk = splits[start : start + CHUNK]
            places = ",".join(["(%s,%s,%s,%s)"] * len(chunk))
            cursor.execute(
                f"INSERT INTO coding_split (image_id, side, apart, change) VALUES {places} "
                "ON CONFLICT (image_id) DO UPDATE SET apart = excluded.apart, change = excluded.change",
                [value for split in chunk for value in split],
            )


def _group(patient: int | None, study: int | None, pixel_digest: str) -> Group:
    group = group_of(patient, study)
    return pixel_digest if group is None else group


def _settled_sides(groups: Iterable[Group]) -> dict[Group, str]:
    """The sides that these groups have through images which have not changed since."""
    settled = Image.objects.filter(split__apart=False, split__change=F("change"))
    sides = {}
    for tie in _TIES:
        values = [group for group in groups if isinstance(group, str) == (tie == "pixel_digest")]
        for *ties, side in settled.filter(**{f"{tie}__in": values}).values_list(*_TIES, "split__side"):
            sides[_group(*ties)] = side
    return sides


def _lot(members: Sequence[_Candidate]) -> bytes:
    return hashlib.sha256(f"{SEED}/{members[0].pixel_digest}".encode()).digest()


def _commonest_side(members: Sequence[_Candidate]) -> str | None:
    sides = [image.split__side for image in members if image.split__side]
    return max(sides, key=sides.count) if sides else None


def _neediest_side(strata: Sequence[Stratum], filled: Filled, lot: bytes) -> str:
    """The side that lies furthest below its share in these strata. The lot breaks a tie."""
    need = dict.fromkeys(SHARES if lot[-1] % 2 else reversed(SHARES), 0.0)
    for stratum in strata:
        have = filled[stratum]
        total = have.total() + len(strata)
        for side in need:
            need[side] += SHARES[side] * total - have[side]
    return max(need, key=need.__getitem__)
