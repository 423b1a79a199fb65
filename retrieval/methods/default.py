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
"""How many vectors a search loads. Among 100,000 references, 1 first answer in 400 then differs from exact search."""
FITTED = 200
"""How many of the nearest references enter the regression."""
CANDIDATES = 20
DECAY = 0.25
"""The kernel is exp(-DECAY * distance²). Vectors have length 1, so it needs no scale from the site."""
RELATED_CODES = ((slice(9, 11), 0.3), (slice(9, 10), 0.1), (slice(5, 8), 0.15))
"""Pairs of a code's characters (body part, body region, direction) and the share of its score that comes from
all codes with the same characters there.
"""
ILLUSTRATED = 3
"""This many of the best labels each get an image among those shown."""
_CODE = re.compile(r"\w{4}(-\w{3}){3}")

Values = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Default(Method):
    descriptor: Descriptor = DESCRIPTOR
    """Any version will do whose vectors have length 1 and begin with EVEN values that mirroring leaves unchanged."""
    exact: bool = False
    """Fetch every vector, to compare with the index."""
    ridge: float = 0.003
    """The regression's regularisation. A higher value gives each single reference less influence."""
    related_codes: tuple[tuple[slice, float], ...] = field(default=RELATED_CODES, hash=False)

    name = "default"
    title = "DINOv2 with local kernel regression"

    def sketch(self, features: Features) -> index.Sketches:
        return index.sketch(features)

    def near(
        self, query: Features, references: References, allowed: Mask, count: int
    ) -> tuple[NDArray[np.intp], Values, Values]:
        """The shortlisted rows, their (rows, length) vectors and (2, rows) squared distances: plain and mirrored."""
        rows = np.flatnonzero(allowed) if self.exact else index.shortlist(query, references.sketches, allowed, count)
        rows = rows[np.argsort(references.ids[rows])]
        vectors, point = index.as_float32(references.features_of(rows)), query.astype(np.float32)
        even, odd = vectors[:, :EVEN] @ point[:EVEN], vectors[:, EVEN:] @ point[EVEN:]
        return rows, vectors, _squared_distances(even, odd, np.vecdot(vectors, vectors) + point @ point)

    def rank(self, query: Features, references: References, allowed: Mask, k: int = 10) -> Ranking:
        rows, vectors, squared = self.near(query, references, allowed, max(FETCHED, 4 * k))
        fitted = np.argsort(squared.min(0), kind="stable")[:FITTED]
        weights, unexplained = _regression(vectors[fitted], squared[:, fitted], self.ridge)
        labels = references.labels_of(rows)
        voters = [labels[place] for place in fitted.tolist()]
        real, flipped = _totals(voters, weights[0]), _totals([references.mirror(one) for one in voters], weights[1])
        scores = self._with_related_codes(
            {label: real.get(label, 0) + flipped.get(label, 0) for label in real | flipped}
        )
        shown = _shown(labels, squared[0], list(scores)[:ILLUSTRATED], k)
        images_per_label, available = Counter(voters), int(np.count_nonzero(allowed))
        return Ranking(
            ids=references.ids[rows[shown]].tolist(),
            distances=np.sqrt(squared[0, shown]).tolist(),
            scores=scores,
            # A label without a side is never marked as mirrored.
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

    def _with_related_codes(self, votes: dict[str, float]) -> dict[str, float]:
        """Score the labels, best first, letting related codes support each other.

        Otherwise a hand that is coded in six ways would lose to a foot that is coded in one.
        """
        scores = np.array(list(votes.values()))
        if all(_CODE.fullmatch(label) for label in votes):
            own, scores = scores, scores * (1 - sum(share for _, share in self.related_codes))
            for characters, share in self.related_codes:
                families = [label[characters] for label in votes]
                totals = _totals(families, own)
                scores += share * np.array([totals[family] for family in families])
        return dict(sorted(zip(votes, scores.tolist(), strict=True), key=lambda pair: -pair[1])[:CANDIDATES])


def _squared_distances(even: Values, odd: Values, squared_lengths: Values) -> Values:
    """(2, ...) squared distances, plain and mirrored, from the dot products of the even and of the odd parts."""
    return np.maximum(squared_lengths - 2 * np.stack([even + odd, even - odd]), 0)


def _regression(vectors: Values, squared: Values, ridge: float) -> tuple[Values, float]:
    """Solve the kernel ridge regression for (images, length) vectors and their (2, images) squared distances.

    Returns (2, images) weights, for the images and their mirrors, and how much of the query they leave unexplained.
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
    """Choose the k nearest images to show. A likely label with no image among them replaces a repeated label."""
    order = np.argsort(squared, kind="stable").tolist()
    shown = order[:k]
    for label in likely:
        counts = Counter(labels[place] for place in shown)
        spare = [place for place in shown[k // 2 :] if counts[labels[place]] > 1]
        if spare and label not in counts and label in labels:
            shown.remove(spare[-1])
            shown.append(next(place for place in order if labels[place] == label))
    return sorted(shown, key=squared.__getitem__)
