"""The dashboard's figures. Pace and acceptance use only the latest decisions, so they are fast on any site."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from django.utils import timezone

from coding.models import Decision, DecisionKind, How, Image, State, Tally

LATEST = 2000
BREAK = timedelta(minutes=5)
"""A longer gap between two decisions is a break, not time spent on an image."""


@dataclass(frozen=True)
class Pace:
    name: str
    images: int
    seconds_an_image: float | None
    accepted: float | None
    """The share of the images with a suggestion that got the first one."""


@dataclass(frozen=True)
class Dashboard:
    demo: bool
    states: dict[str, int]
    waiting: int
    total: int
    done: int
    codes: int
    overall: Pace
    readers: list[Pace]
    days: list[tuple[date, int]]
    ways: list[tuple[str, int]]
    hours_left: float | None


Row = tuple[str, datetime, str, str, str]


def dashboard() -> Dashboard:
    demo = not any(count for state, count in Tally.by_state(demo=False).items() if state != State.ERASED)
    states = Tally.by_state(demo)
    total = sum(states.values()) - states[State.ERASED]
    done = states[State.CODED] + states[State.AUTOMATIC] + states[State.UNCODABLE]
    rows = _latest_readings(demo)
    by_reader = defaultdict(list)
    for row in rows:
        by_reader[row[0]].append(row)
    overall = _pace("All", list(by_reader.values()))
    return Dashboard(
        states={State(state).label: count for state, count in states.items() if state != State.ERASED},
        demo=demo,
        waiting=states[State.UNCODED],
        total=total,
        done=done,
        codes=len(Tally.codes_in_use(demo)),
        overall=overall,
        readers=[_pace(name, [own]) for name, own in sorted(by_reader.items())],
        days=sorted(Counter(timezone.localdate(row[1]) for row in rows).items(), reverse=True)[:14],
        ways=[(How(how).label, count) for how, count in Counter(row[4] for row in rows).most_common()],
        hours_left=(total - done) * overall.seconds_an_image / 3600 if overall.seconds_an_image else None,
    )


def _latest_readings(demo: bool) -> list[Row]:
    """Each reader's first code for an image, oldest first. A correction or a recode is no reading."""
    latest = Decision.objects.filter(how__in=[how for how in How.values if how != How.IMPORT])
    latest = latest.exclude(previous__state=State.CODED).exclude(reader=None).order_by("-id")
    if not demo:
        latest = latest.exclude(image__in=Image.objects.filter(demo=True))
    rows = list(latest.values_list("pk", "image", "reader__username", "at", "code", "suggested", "how")[:LATEST])
    undos = Decision.objects.filter(kind=DecisionKind.UNDO, pk__gt=rows[-1][0]) if rows else Decision.objects.none()
    undone = set(undos.values_list("previous", flat=True))
    readings: dict[tuple[int, str], Row] = {}
    for row in reversed(rows):
        if row[0] not in undone:
            readings.setdefault(row[1:3], row[2:])
    return list(readings.values())


def _pace(name: str, readers: list[list[Row]]) -> Pace:
    gaps = [(b[1] - a[1]).total_seconds() for rows in readers for a, b in pairwise(rows) if b[1] - a[1] < BREAK]
    outcomes = [code == suggested for rows in readers for _, _, code, suggested, _ in rows if suggested]
    mean_gap, accepted = (statistics.fmean(values) if values else None for values in (gaps, outcomes))
    return Pace(name, sum(map(len, readers)), mean_gap, accepted)
