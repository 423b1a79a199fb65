"""From a ranking to the chance that each label is right, and to whether the image is unlike all references.

The candidates compete in a softmax with one more outcome, "none of these". Its few coefficients start at a prior
and move as far as a site's own leave-one-out trials warrant.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.ranking import Ranking
from retrieval.scheme import UNKNOWN
from retrieval.trials import Trial

PRIOR = (16.5, -5.5, 1.1, 4.5, 8.6, 1.5)
"""One for each column of `_terms`. `python -m benchmarks.confidence_prior` fits them to small sites."""
PRIOR_SPREAD = (2.0, 3.0, 1.5, 2.0, 1.5, 1.0)
PRIOR_TRIALS = 50
"""How many trials it takes to outweigh the prior novelty limit."""
NOVELTY_LIMITS = (0.3, 0.55)
"""A site's limit stays between these. Pictures that are no radiographs lie above the upper one."""
FAMILIAR_SHARE = 0.98
MOST_WHEN_UNFAMILIAR = 0.5
MOST_WITHOUT_EVIDENCE = 0.7
MOST = 0.999
CAUTION = 0.95
"""Softens every softmax: the coefficients are estimates, and tomorrow's images differ from the references."""


@dataclass(frozen=True)
class Calibration:
    coefficients: tuple[float, ...] = PRIOR
    novelty_limit: float = NOVELTY_LIMITS[1]
    still_right: tuple[float, ...] = (0.3,) * len(UNKNOWN)
    """For each place in a code: when no candidate is right, how often the first is right on that axis up to there."""
    trials: int = 0

    @classmethod
    def fit(cls, trials: Iterable[Trial]) -> "Calibration":
        usable = [trial for trial in trials if trial.ranking.evidence]
        if not usable:
            return cls()
        seen = np.quantile([novelty(trial.ranking) for trial in usable], FAMILIAR_SHARE)
        limit = np.average([seen, cls.novelty_limit], weights=[len(usable), PRIOR_TRIALS])
        coefficients = likeliest_coefficients(usable, PRIOR, PRIOR_SPREAD)
        return cls(coefficients, float(np.clip(limit, *NOVELTY_LIMITS)), _still_right(usable), len(usable))

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Calibration":
        """What another version stored, for other terms, gives the prior until the next fit."""
        if len(stored.get("coefficients", ())) != len(PRIOR):
            return cls()
        return cls(
            tuple(stored["coefficients"]), stored["novelty_limit"], tuple(stored["still_right"]), stored["trials"]
        )

    def unfamiliar(self, ranking: Ranking) -> bool:
        return novelty(ranking) > self.novelty_limit

    def chances(self, ranking: Ranking) -> dict[str, float]:
        """Best first. What they lack of 1 is the chance that no candidate is right."""
        if not ranking.scores:
            return {}
        if ranking.evidence:
            logits = CAUTION * _terms(ranking) @ self.coefficients
            odds = np.exp(logits - logits.max())
            # However a site's trials fall, a better score never gets the lower chance.
            chances = np.sort(odds[:-1])[::-1] * _ceiling(ranking) / odds.sum()
            if self.unfamiliar(ranking):
                chances *= min(1, MOST_WHEN_UNFAMILIAR / max(chances.sum(), 1e-9))
        else:
            odds = np.maximum(list(ranking.scores.values()), 1e-6) ** 2
            chances = MOST_WITHOUT_EVIDENCE * odds / odds.sum()
        return dict(zip(ranking.scores, chances.tolist(), strict=True))


def novelty(ranking: Ranking) -> float:
    """0 for a reference's twin, about 1 for nothing alike. It is 0, too, for a method that cannot tell."""
    if not ranking.evidence:
        return 0.0
    return ranking.evidence["unexplained"] + 0.3 * max(0.0, 1 - max(ranking.scores.values()))


def likeliest_coefficients(
    trials: Sequence[Trial], prior: Sequence[float], spread: Sequence[float]
) -> tuple[float, ...]:
    """The mode of the posterior, under a normal prior."""
    from scipy.optimize import minimize

    each = [_terms(trial.ranking) for trial in trials]
    sizes = np.array([len(terms) for terms in each])
    starts, terms = np.cumsum(sizes) - sizes, np.vstack(each) * spread
    base = np.vstack(each) @ prior
    truths = starts + [[*trial.ranking.scores, trial.truth].index(trial.truth) for trial in trials]

    def cost(shift: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = base + terms @ shift
        logits -= np.repeat(np.logaddexp.reduceat(logits, starts), sizes)
        return shift @ shift / 2 - logits[truths].sum(), shift + np.exp(logits) @ terms - terms[truths].sum(0)

    shift = minimize(cost, np.zeros(len(prior)), jac=True, method="L-BFGS-B").x
    return tuple((prior + shift * spread).tolist())


def _ceiling(ranking: Ranking) -> float:
    """The chance that the site knows this image's code at all, which its own trials cannot teach.

    A site that holds only chests is right in every trial. Winning says little where there was no rival.
    """
    evidence = ranking.evidence
    few_images = 1 / (evidence["references"] + 2)
    few_labels = 30 * evidence["unexplained"] ** 2 / evidence["labels"] ** 1.5
    return min(MOST, (1 - few_images) * math.exp(-few_labels))


def _terms(ranking: Ranking) -> NDArray[np.float64]:
    """(candidates + 1, coefficients). The last row is "none of these"."""
    evidence, scores = ranking.evidence, np.minimum(list(ranking.scores.values()), 1.1)
    unexplained = evidence["unexplained"]
    terms = np.zeros((len(scores) + 1, len(PRIOR)))
    terms[:-1, 0] = scores
    terms[:-1, 1] = scores * unexplained
    terms[-1, 2:] = (
        1,
        unexplained,
        scores[0],
        evidence["lone_share"],  # Many codes seen once foretell a code never seen.
    )
    return terms


def _still_right(trials: Sequence[Trial]) -> tuple[float, ...]:
    missed = [(next(iter(one.ranking.scores)), one.truth) for one in trials if one.truth not in one.ranking.scores]
    shares = []
    for place, prior in enumerate(Calibration.still_right):
        so_far = slice(UNKNOWN.rfind("-", 0, place) + 1, place + 1)
        shares.append((sum(guess[so_far] == truth[so_far] for guess, truth in missed) + 3 * prior) / (len(missed) + 3))
    return tuple(shares)
