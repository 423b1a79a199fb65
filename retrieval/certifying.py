"""The sequential test that certifies a set of frozen answers from a random sample, drawn without replacement.

Of `size` answers, an unknown number W are wrong. After any number of draws, the evidence against a value of W is
a likelihood ratio: the chance of the draws under a fixed mixture of better sets, divided by their chance under W.
For the true W that ratio is a supermartingale that starts at 1 or less, so it ever reaches 1 / risk with a chance
of at most `risk` (Ville's inequality). The values that it has not rejected are therefore a confidence sequence, which
may be looked at after every draw. This is the prior-posterior ratio martingale of Waudby-Smith and Ramdas (2020).

The ratio depends only on the counts, and falls with each further wrong draw. So it is safe to count a draw as wrong
while its answer is missing.
"""

import itertools
import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

RISK = 0.05
"""The most that a run may risk, over all its checks, of certifying a set that is below its target."""
FIRST_SHARE, LATER_SHARE = 0.7, 0.5
"""The first check gets this share of the risk, and each later check this share of what is left."""
BETTER_SETS = ((0.0, 0.15), (0.1, 0.2), (0.2, 0.25), (0.35, 0.25), (0.5, 0.15))
"""The mixture: each error rate as a share of the rate that the target allows, and its weight."""


def risk_of_check(earlier_checks: int) -> float:
    if not earlier_checks:
        return RISK * FIRST_SHARE
    return RISK * (1 - FIRST_SHARE) * LATER_SHARE * (1 - LATER_SHARE) ** (earlier_checks - 1)


@dataclass(frozen=True)
class Sample:
    """The first draws of a fixed random order, and what has become of the frozen set."""

    drawn: int
    right: int
    """Every other draw counts as wrong."""
    left: int
    """How many answers would be certified: those that were not drawn, and have not left the set in another way."""
    known_wrong: int
    """The draws that are certainly wrong. Only these are taken off the bound on the set's wrong answers."""


@dataclass(frozen=True)
class SequentialTest:
    size: int
    target: float
    risk: float

    def passes(self, sample: Sample) -> bool:
        """Whether the answers that are left have been shown to be at least `target` right."""
        too_many = sample.known_wrong + math.floor(round((1 - self.target) * sample.left, 9)) + 1
        return sample.left > 0 and self._rejects(too_many, sample)

    def lower_bound(self, sample: Sample) -> float:
        """The lower confidence bound on the accuracy of the answers that are left."""
        most_wrong = bisect_left(range(self.size + 1), True, key=lambda wrong: self._rejects(wrong, sample)) - 1
        return min(1.0, max(0.0, 1 - (most_wrong - sample.known_wrong) / max(1, sample.left)))

    def draws_to_pass(self, sample: Sample, error_rate: float = 0) -> int | None:
        """How many more draws it takes if this share of them is wrong, or None if the set would run out first."""
        more = 0
        while more < sample.left:
            wrong = round(more * error_rate)
            later = Sample(
                sample.drawn + more, sample.right + more - wrong, sample.left - more, sample.known_wrong + wrong
            )
            if self.passes(later):
                return more
            more += 1 + more // 25
        return None

    def _rejects(self, wrong: int, sample: Sample) -> bool:
        """Whether the sample shows that fewer than `wrong` answers of the whole set are wrong."""
        better = [(int(share * (1 - self.target) * self.size), weight) for share, weight in BETTER_SETS]
        # The test is one-sided: only better sets are evidence, and only a set worse than the sample is rejected.
        better = [(count, weight) for count, weight in better if count < wrong]
        if wrong * sample.drawn <= (sample.drawn - sample.right) * (self.size + 1):
            return False
        tested = self._log_chance(wrong, sample)
        if tested == -math.inf:
            return True
        ratio = sum(weight * math.exp(min(500, self._log_chance(count, sample) - tested)) for count, weight in better)
        return ratio >= 1 / self.risk

    def _log_chance(self, wrong: int, sample: Sample) -> float:
        """Of these draws from a set with `wrong` wrong answers, apart from a term that all sets share."""
        return _log_ways(wrong, sample.drawn - sample.right) + _log_ways(self.size - wrong, sample.right)


def _log_ways(of: int, drawn: int) -> float:
    """The logarithm of the number of ways to draw `drawn` things in order from `of`."""
    return math.lgamma(of + 1) - math.lgamma(of - drawn + 1) if drawn <= of else -math.inf


@cache
def fewest_images(target: float) -> int:
    """The smallest set of which a faultless sample certifies at least a third. A smaller one is not worth a check."""

    def is_enough(size: int) -> bool:
        drawn = 2 * size // 3
        return SequentialTest(size, target, risk_of_check(0)).passes(Sample(drawn, drawn, size - drawn, 0))

    return next(size for size in itertools.count(10, 10) if is_enough(size))
