"""The default method: a kernel regression, fitted for each query on its nearest references and their mirrors."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval import index
from retrieval.descriptors.base import Descriptor, Features
from retrieval.descriptors.default import DESCRIPTOR, EVEN
from retrieval.ranking import Ranking
from retrieval.references import Mask, Method, References

PREVIOUS: tuple[Descriptor, ...] = ()
"""Earlier versions of the descriptor, newest first, which serve a site until its vectors are recomputed."""

FETCHED = 2000
"""Among 100,000 close references, 700 changed one first answer in fifty against exact search; this, one in 400."""
FITTED = 200
CANDIDATES = 20
DECAY = 0.25
"""The kernel is exp(-DECAY * distance²). Vectors have length 1, so it needs no scale from the site."""
KINSHIP = ((slice(9, 11), 0.3), (slice(9, 10), 0.1), (slice(5, 8), 0.15))
"""The share of a code's score that comes from all codes of the same body part, body region and direction."""
ILLUSTRATED = 3
_CODE = re.compile(r"\w{4}(-\w{3}){3}")

Values = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Default(Method):
    descriptor: Descriptor = DESCRIPTOR
    """Any version whose vectors have length 1 and their first EVEN values even."""
    exact: bool = False
    """Fetch every vector, to compare with the index."""
    ridge: float = 0.003
    """Higher trusts each single reference less."""
    kinship: tuple[tuple[slice, float], ...] = field(default=KINSHIP, hash=False)

    name = "default"
    title = "DINOv2 with local kernel regression"

    def sketch(self, features: Features) -> index.Sketches:
        return index.sketch(features)

    def near(
        self, query: Features, references: References, allowed: Mask, count: int
    ) -> tuple[NDArray[np.intp], Values, Values]:
        """The rows worth a look, their vectors, and (2, rows) squared distances: as they are, and mirrored."""
        rows = np.flatnonzero(allowed) if self.exact else index.shortlist(query, references.sketches, allowed, count)
        rows = rows[np.argsort(references.ids[rows])]
        vectors, point = index.widened(references.features_of(rows)), query.astype(np.float32)
        even, odd = vectors[:, :EVEN] @ point[:EVEN], vectors[:, EVEN:] @ point[EVEN:]
        return rows, vectors, _squared_distances(even, odd, np.vecdot(vectors, vectors) + point @ point)

    def rank(self, query: Features, references: References, allowed: Mask, k: int = 10) -> Ranking:
        rows, vectors, squared = self.near(query, references, allowed, max(FETCHED, 4 * k))
        fitted = np.argsort(squared.min(0), kind="stable")[:FITTED]
        weights, unexplained = _regression(vectors[fitted], squared[:, fitted], self.ridge)
        labels = references.labels_of(rows)
        voters = [labels[place] for place in fitted.tolist()]
        real, flipped = _totals(voters, weights[0]), _totals([references.mirror(one) for one in voters], weights[1])
        scores = self._with_kin({label: real.get(label, 0) + flipped.get(label, 0) for label in real | flipped})
        shown = _shown(labels, squared[0], list(scores)[:ILLUSTRATED], k)
        images_per_label, available = Counter(voters), int(np.count_nonzero(allowed))
        return Ranking(
            ids=references.ids[rows[shown]].tolist(),
            distances=np.sqrt(squared[0, shown]).tolist(),
            scores=scores,
            # A label that is its own mirror has no side to get wrong.
            mirrored=frozenset(
                label
                for label in scores
                if references.mirror(label) != label and flipped.get(label, -np.inf) > real.get(label, -np.inf)
            ),
            evidence={
                "unexplained": unexplained,
                "references": available,
                "labels": len(set(labels) if available == len(rows) else references.vocabulary),
                "lone_share": sum(images == 1 for images in images_per_label.values()) / len(voters),
            },
        )

    def _with_kin(self, votes: dict[str, float]) -> dict[str, float]:
        """The best labels first. Without this, a hand that is coded in six ways loses to a foot coded in one."""
        scores = np.array(list(votes.values()))
        if all(_CODE.fullmatch(label) for label in votes):
            own, scores = scores, scores * (1 - sum(share for _, share in self.kinship))
            for characters, share in self.kinship:
                families = [label[characters] for label in votes]
                totals = _totals(families, own)
                scores += share * np.array([totals[family] for family in families])
        return dict(sorted(zip(votes, scores.tolist(), strict=True), key=lambda pair: -pair[1])[:CANDIDATES])


def _squared_distances(even: Values, odd: Values, squared_lengths: Values) -> Values:
    """From the products of the even parts and of the odd parts: (2, ...), as they are and with one mirrored."""
    return np.maximum(squared_lengths - 2 * np.stack([even + odd, even - odd]), 0)


def _regression(vectors: Values, squared: Values, ridge: float) -> tuple[Values, float]:
    """(2, images) weights for the images and for their mirrors, and how much of the query they leave unexplained.

    By symmetry the system of all 2n splits into two of n: one for the sums of the weights, one for the differences.
    """
    even, odd = (part @ part.T for part in (vectors[:, :EVEN], vectors[:, EVEN:]))
    lengths = even.diagonal() + odd.diagonal()
    alike, across = np.exp(-DECAY * _squared_distances(even, odd, lengths[:, None] + lengths))
    alike += ridge * np.eye(len(vectors), dtype=np.float32)
    towards = np.exp(-DECAY * squared.astype(np.float64))
    sums = np.linalg.solve(alike + across, towards[0] + towards[1])
    differences = np.linalg.solve(alike - across, towards[0] - towards[1])
    weights = np.stack([sums + differences, sums - differences]) / 2
    return weights, max(0.0, float(1 - (weights * towards).sum()) / (2 * DECAY))


def _totals(labels: list[str], weights: Values) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for label, weight in zip(labels, weights.tolist(), strict=True):
        totals[label] += weight
    return totals


def _shown(labels: list[str], squared: Values, likely: list[str], k: int) -> list[int]:
    """The k nearest, except that a likely label with no image among them takes the place of a repeated one."""
    order = np.argsort(squared, kind="stable").tolist()
    shown = order[:k]
    for label in likely:
        counts = Counter(labels[place] for place in shown)
        spare = [place for place in shown[k // 2 :] if counts[labels[place]] > 1]
        if spare and label not in counts and label in labels:
            shown.remove(spare[-1])
            shown.append(next(place for place in order if labels[place] == label))
    return sorted(shown, key=squared.__getitem__)
