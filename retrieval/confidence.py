"""From a ranking's scores to the chance of being right."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from retrieval.evaluation.trials import Trial


@dataclass(frozen=True)
class Calibration:
    trials: int = 0
    accuracy: float = 0.5

    @classmethod
    def fit(cls, trials: Iterable[Trial]) -> "Calibration":
        right = [next(iter(trial.ranking.scores), None) == trial.truth for trial in trials]
        return cls(len(right), (sum(right) + 10) / (len(right) + 20))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Calibration":
        return cls(**stored)
