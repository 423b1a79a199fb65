"""Second reading: how much of it there is, how well readers agree, and whether adopting a code costs accuracy."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Count, OuterRef, QuerySet, Subquery

from coding.errors import Refused
from coding.ledger.history import judgements_of, not_undone
from coding.models import AuditEvent, Decision, DecisionKind, How, Site, State, User
from retrieval.scheme import AXES

Pairs = Counter[tuple[str, str]]
"""How often one reader gave the first label and another the second. "Cannot be coded" is the label ""."""

ADOPTING = (How.SUGGESTION, How.NEIGHBOUR, How.PREVIOUS, How.BULK)
CHOOSING = (How.MENUS, How.WORDS)


def set_second_reading(reviewer: User, share: float, hides_suggestions: bool) -> None:
    if not 0 <= share <= 1:
        raise Refused("The share that is read twice must be from 0 to 100%.")
    with transaction.atomic():
        site = Site.locked()
        if (share, hides_suggestions) != (site.second_reading_share, site.second_reading_hides_suggestions):
            Site.write(second_reading_share=share, second_reading_hides_suggestions=hides_suggestions)
            AuditEvent.log(reviewer, "second reading changed", share=share, hides_suggestions=hides_suggestions)


def summary() -> dict[str, Any]:
    """`{"pairs", "agreement", "kappa", "axes": {axis: {"agreement", "kappa"}}}`. What is undefined is None."""
    counted = _second_readings().values_list("previous__code", "code").annotate(Count("id"))
    return _figures(Counter({(first, second): count for first, second, count in counted}))


def by_reader() -> list[dict[str, Any]]:
    """The same figures for each reader, against whoever else read the same images."""
    pairs: dict[str, Pairs] = defaultdict(Counter)
    columns = ("previous__reader__username", "reader__username", "previous__code", "code")
    for first_reader, second_reader, first, second, count in (
        _second_readings().values_list(*columns).annotate(Count("id"))
    ):
        pairs[first_reader][first, second] += count
        pairs[second_reader][second, first] += count
    return [{"reader": reader, **_figures(pairs[reader])} for reader in sorted(pairs)]


def adoption() -> dict[str, Any]:
    """How often adopted and freely chosen codes were wrong, judged by the final code of images read twice.

    The final code is the last that anyone chose for the image. A recode since then is not the readers' error.
    """
    settled = _second_readings().filter(image__state__in=[State.CODED, State.UNCODABLE])
    settled = settled.annotate(final=Subquery(judgements_of(OuterRef("image")).values("code")[:1]))
    counts: Counter[tuple[str, bool]] = Counter()
    for reading in ("previous__", ""):
        columns = (f"{reading}how", f"{reading}code", "final")
        for how, code, final, count in settled.values_list(*columns).annotate(Count("id")):
            if how in ADOPTING + CHOOSING:  # The API does not say how its caller chose.
                counts["adopted" if how in ADOPTING else "own", code != final] += count
    table = {way: (counts[way, True], counts[way, False]) for way in ("adopted", "own")}
    report: dict[str, Any] = {
        way: {"readings": wrong + right, "wrong": wrong, "error": wrong / (wrong + right) if wrong + right else None}
        for way, (wrong, right) in table.items()
    }
    report["p_value"] = None
    if all(map(sum, table.values())):
        from scipy.stats import fisher_exact

        report["p_value"] = float(fisher_exact(list(table.values())).pvalue)
    return report


def kappa(pairs: Mapping[tuple[str, str], int]) -> float | None:
    """Cohen's kappa. Undefined without pairs, or when both sides only ever gave one and the same label."""
    firsts: Counter[str] = Counter()
    seconds: Counter[str] = Counter()
    for (first, second), count in pairs.items():
        firsts[first] += count
        seconds[second] += count
    total = firsts.total()
    by_chance = sum(count * seconds[label] for label, count in firsts.items())
    return (total * _agreed(pairs) - by_chance) / (total**2 - by_chance) if total**2 != by_chance else None


def _second_readings() -> QuerySet[Decision]:
    """Second readings that were not undone. The `previous` of each is the first reading."""
    return not_undone(Decision.objects.filter(kind=DecisionKind.SECOND_READING, image__demo=False))


def _agreed(pairs: Mapping[tuple[str, str], int]) -> int:
    return sum(count for (first, second), count in pairs.items() if first == second)


def _scores(pairs: Pairs) -> dict[str, float | None]:
    return {"agreement": _agreed(pairs) / pairs.total() if pairs else None, "kappa": kappa(pairs)}


def _figures(pairs: Pairs) -> dict[str, Any]:
    axes: dict[str, Pairs] = {axis: Counter() for axis in AXES}
    for (first, second), count in pairs.items():
        for place, axis in enumerate(AXES):
            axes[axis][first and first.split("-")[place], second and second.split("-")[place]] += count
    return {"pairs": pairs.total(), **_scores(pairs), "axes": {axis: _scores(axes[axis]) for axis in AXES}}
