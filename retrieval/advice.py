"""What a reader is told: suggestions from the pixels, weighed by the header and bound by a batch's fixed characters."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from retrieval.confidence import Calibration, novelty
from retrieval.ranking import Ranking
from retrieval.scheme import AXES, UNKNOWN, WIDTHS, InvalidCode, Scheme

SURE = 0.95
CONFLICT_WEIGHT = 0.25
"""What is left of a candidate's odds for each axis on which the header contradicts it."""
LEAST_WEIGHT = 0.15
"""However much the header disagrees, a code that the pixels give 0.9 stays first."""
HEADER_RIGHT = 0.85
"""The chance given to characters that only the header supplies. An assumption: our data has no headers."""
HEADER_ALONE = 0.2


@dataclass(frozen=True)
class Suggestion:
    code: str
    confidence: float
    mirrored: bool = False
    """It rests mostly on mirrored images of the other side."""


@dataclass(frozen=True)
class Advice:
    suggestions: list[Suggestion]
    axis_confidence: dict[str, float]
    """For each axis of the first suggestion."""
    sure_part: str
    """A pattern: the first suggestion's characters that reach SURE."""
    unfamiliar: bool
    novelty: float
    header_conflicts: list[str]
    """The axes on which the header contradicts the first suggestion."""


def advise(
    ranking: Ranking,
    calibration: Calibration,
    scheme: Scheme,
    *,
    header: str = UNKNOWN,
    fixed: str = UNKNOWN,
    most: int = 5,
) -> Advice:
    """`header` and `fixed` are patterns that are valid in `scheme`. Labels that are no codes are never suggested."""
    from_pixels = {code: chance for code, chance in calibration.chances(ranking).items() if _valid(code, scheme)}
    if from_pixels:
        outcomes = _weighed(from_pixels, header, fixed)
    elif header == fixed == UNKNOWN:
        return Advice([], dict.fromkeys(AXES, 0.0), UNKNOWN, calibration.unfamiliar(ranking), novelty(ranking), [])
    else:
        outcomes = [(header.replace("*", "0"), "", HEADER_ALONE)]

    chances: dict[str, float] = defaultdict(float)
    from_mirrors: dict[str, float] = defaultdict(float)
    for code, source, chance in outcomes:
        bound = _bound(code, fixed, scheme)
        chances[bound] += chance
        from_mirrors[bound] += chance * (source in ranking.mirrored)
    codes = sorted(chances, key=lambda code: -chances[code])
    unfamiliar = calibration.unfamiliar(ranking)
    trusted = bool(ranking.evidence) and not unfamiliar
    sureness = _sureness(codes[0], chances, fixed, calibration.still_right if trusted else (0.0,) * len(UNKNOWN))
    return Advice(
        [Suggestion(code, chances[code], from_mirrors[code] > chances[code] / 2) for code in codes[:most]],
        {axis: by_depth[-1] for axis, by_depth in zip(AXES, sureness, strict=True)},
        "-".join(_sure_start(*pair) for pair in zip(codes[0].split("-"), sureness, strict=True)),
        unfamiliar,
        novelty(ranking),
        list(_conflicts(codes[0], header)),
    )


def _weighed(chances: dict[str, float], header: str, fixed: str) -> list[tuple[str, str, float]]:
    """Each code that the header leaves or makes, with the candidate it came from and its chance."""
    if header == UNKNOWN:
        return [(code, code, chance) for code, chance in chances.items()]
    # What the admin has fixed is no longer the header's to dispute.
    open_header = "-".join(
        "*" * len(hint) if settled.rstrip("*") and (_differ(hint, settled) or _starts(settled, hint)) else hint
        for hint, settled in zip(header.split("-"), fixed.split("-"), strict=True)
    )
    conflicts = {code: _conflicts(code, open_header) for code in chances}
    # Film references for a digital image: that no candidate has its technique says nothing about which is best.
    excused = {"technique"} if all("technique" in axes for axes in conflicts.values()) else set()
    outcomes = []
    for code, chance in chances.items():
        weighed = chance * max(CONFLICT_WEIGHT ** len(set(conflicts[code]) - excused), LEAST_WEIGHT)
        filled = code if set(conflicts[code]) - {"technique"} else _filled(code, open_header)
        outcomes += [(filled, code, weighed * HEADER_RIGHT), (code, code, weighed * (1 - HEADER_RIGHT))]
    total = sum(chance for _, _, chance in outcomes) + 1 - sum(chances.values())
    return [(code, source, chance / total) for code, source, chance in outcomes]


def _starts(part: str, start: str) -> bool:
    return part.startswith(start.rstrip("0*"))


def _differ(one: str, other: str) -> bool:
    """Whether two parts of one axis disagree on a character that both specify."""
    return not (_starts(one, other) or _starts(other, one))


@lru_cache(maxsize=4096)
def _conflicts(code: str, header: str) -> tuple[str, ...]:
    parts = zip(AXES, code.split("-"), header.split("-"), strict=True)
    return tuple(axis for axis, part, hint in parts if _differ(part, hint))


@lru_cache(maxsize=4096)
def _filled(code: str, header: str) -> str:
    parts = zip(code.split("-"), header.split("-"), strict=True)
    return "-".join(hint.replace("*", "0") if _starts(hint, part) else part for part, hint in parts)


@lru_cache(maxsize=4096)
def _valid(label: str, scheme: Scheme) -> bool:
    try:
        return scheme.parse(label) == label
    except InvalidCode:
        return False


@lru_cache(maxsize=4096)
def _bound(code: str, fixed: str, scheme: Scheme) -> str:
    """The code with the fixed characters. Below them it keeps the entries that have a namesake in the new branch."""
    parts = []
    for axis, part, settled in zip(AXES, code.split("-"), fixed.split("-"), strict=True):
        path = settled.rstrip("*")
        if part.startswith(path):
            path = part
        else:
            for entry in scheme.lineage(axis, part)[len(path) :]:
                namesakes = [child.path for child in scheme.children(axis, path) if child.name == entry.name]
                if not namesakes:
                    break
                path = namesakes[0]
        parts.append(path.ljust(WIDTHS[axis], "0"))
    return "-".join(parts)


def _sureness(best: str, chances: dict[str, float], fixed: str, still_right: tuple[float, ...]) -> list[list[float]]:
    """For each axis and depth, the chance that `best` is right so far."""
    none_of_these = max(0.0, 1 - sum(chances.values()))
    axes, start = [], 0
    for width in WIDTHS.values():
        by_depth = []
        for place in range(start, start + width):
            so_far = best[start : place + 1]
            agreeing = sum(chance for code, chance in chances.items() if code.startswith(so_far, start))
            by_depth.append(1.0 if fixed[place] != "*" else min(1.0, agreeing + none_of_these * still_right[place]))
        axes.append(by_depth)
        start += width + 1
    return axes


def _sure_start(part: str, by_depth: list[float]) -> str:
    known = part[: sum(chance >= SURE for chance in by_depth)]
    return known.ljust(len(part), "0" if known.endswith("0") else "*")
