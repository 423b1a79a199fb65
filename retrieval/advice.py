"""What a reader is told: suggestions from the pixels, weighed by the header and bound by a batch's fixed characters."""

from dataclasses import dataclass

from retrieval.confidence import Calibration
from retrieval.methods.base import Ranking
from retrieval.scheme import AXES, UNKNOWN, Scheme


@dataclass(frozen=True)
class Suggestion:
    code: str
    confidence: float
    mirrored: bool = False


@dataclass(frozen=True)
class Advice:
    suggestions: list[Suggestion]
    axis_confidence: dict[str, float]
    sure_part: str
    unfamiliar: bool
    novelty: float
    header_conflicts: list[str]


def advise(
    ranking: Ranking,
    calibration: Calibration,
    scheme: Scheme,
    *,
    header: str = UNKNOWN,
    fixed: str = UNKNOWN,
    most: int = 5,
) -> Advice:
    total = sum(ranking.scores.values())
    suggestions = [
        Suggestion(code, calibration.accuracy * score / total, code in ranking.mirrored)
        for code, score in ranking.scores.items()
    ][:most]
    if not suggestions and header != UNKNOWN:
        suggestions = [Suggestion(header.replace("*", "0"), 0.1)]
    best = suggestions[0].confidence if suggestions else 0.0
    return Advice(suggestions, dict.fromkeys(AXES, best), fixed, False, next(iter(ranking.distances), 1.0), [])
