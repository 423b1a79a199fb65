"""The default method: a kernel regression, fitted for each query on its nearest references and their mirrors."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from retrieval import index
from retrieval.descriptors.base import Descriptor, Features
from retrieval.descriptors.default import DESCRIPTOR
from retrieval.methods.regression import FITTED, Regression, Values, smallest, squared_distances
from retrieval.methods.votes import RELATED_CODES, Ballot, RelatedCodes
from retrieval.ranking import Ranking
from retrieval.references import Mask, Method, References

PREVIOUS: tuple[Descriptor, ...] = ()
"""Earlier versions of the descriptor, newest first, which serve a site until its vectors are recomputed."""

EXACT_UP_TO = 4000
"""Up to this many references, a search loads every vector, and many queries can share that work."""
FETCHED = 2000
"""How many vectors a larger search loads. Among 100,000 references, 1 first answer in 400 is then not the exact one."""
ILLUSTRATED = 3
"""This many of the best labels each get an image among those shown."""
_QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class Default(Method):
    descriptor: Descriptor = DESCRIPTOR
    """Any version will do whose vectors have length 1 and begin with EVEN values that mirroring leaves unchanged."""
    exact: bool = False
    """Fetch every vector, to compare with the index."""
    ridge: float = 0.003
    """The regression's regularisation. A higher value gives each single reference less influence."""
    related_codes: RelatedCodes = field(default=RELATED_CODES, hash=False)
    threads: int = 1
    """How many threads share a large batch of queries."""

    name = "default"
    title = "DINOv2 with local kernel regression"

    def sketch(self, features: Features) -> index.Sketches:
        return index.sketch(features)

    def shortlist(self, query: Features, references: References, allowed: Mask, count: int) -> NDArray[np.intp]:
        return np.flatnonzero(allowed) if self.exact else index.shortlist(query, references.sketches, allowed, count)

    def rank(self, query: Features, references: References, allowed: Mask, k: int = 10) -> Ranking:
        available = int(np.count_nonzero(allowed))
        rows = self.shortlist(query, references, allowed, max(FETCHED if available > EXACT_UP_TO else available, 4 * k))
        return next(self._rank_among(rows, query[None], references, available, k))

    def rank_many(
        self, queries: Features, references: References, allowed: Mask, k: int, patients: NDArray[np.int64] | None
    ) -> Iterator[Ranking]:
        rows = np.flatnonzero(allowed)
        if not 0 < len(rows) <= EXACT_UP_TO:
            return super().rank_many(queries, references, allowed, k, patients)
        return self._rank_among(rows, queries, references, len(rows), k, patients)

    def _rank_among(
        self,
        rows: NDArray[np.intp],
        queries: Features,
        references: References,
        available: int,
        k: int,
        patients: NDArray[np.int64] | None = None,
    ) -> Iterator[Ranking]:
        """Rank each query among these rows, which are all `available` ones or a shortlist of them."""
        rows = rows[np.argsort(references.ids[rows])]
        ids, patient_of = references.ids[rows], references.patients[rows]
        ballot = Ballot(references, rows, self.related_codes)
        regression = Regression(references.features_of(rows), ballot.own, self.ridge, len(queries))
        per_label = np.bincount(ballot.own)
        labels = np.count_nonzero(per_label) if available == len(rows) else references.labels_in_use()

        def rank(query: Values, squared: Values, left_out: NDArray[np.intp]) -> Ranking:
            if not (usable := len(rows) - len(left_out)):
                return Ranking()
            lost_labels = 0
            if len(left_out):
                squared[:, left_out] = np.inf
                lost = np.bincount(ballot.own[left_out], minlength=len(per_label))
                lost_labels = int(np.count_nonzero((lost == per_label) & (lost > 0)))
            fitted = regression.nearest(query, squared, min(FITTED, usable))
            near = squared[:, fitted]
            weights, unexplained = regression.weights(fitted, near)
            votes = ballot.count(fitted, weights)
            likely = [ballot.number_of[label] for label in islice(votes.scores, ILLUSTRATED)]
            shown = _shown(ballot.own, squared[0], likely, min(k, usable))
            return Ranking(
                ids=ids[shown].tolist(),
                distances=np.sqrt(squared[0, shown]).tolist(),
                scores=votes.scores,
                mirrored=votes.mirrored,
                evidence={
                    "unexplained": unexplained,
                    "references": available - len(left_out),
                    "labels": int(labels) - lost_labels,
                    "lone_share": votes.lone_share,
                },
                reach=float(np.minimum(*near).max()) ** 0.5 if usable >= FITTED else None,
            )

        def rank_block(start: int) -> list[Ranking]:
            block = index.as_float32(queries[start : start + _QUERIES_AT_ONCE])
            squared = squared_distances(block, regression.vectors)
            rankings = {}
            # Like queries follow one another, so that they find their part of the kernel in the processor's cache.
            for place in np.argsort(ballot.own[squared[0].argmin(1)]).tolist():
                left_out = rows[:0] if patients is None else np.flatnonzero(patient_of == patients[start + place])
                rankings[place] = rank(block[place], squared[:, place], left_out)
            return [rankings[place] for place in range(len(block))]

        starts = range(0, len(queries), _QUERIES_AT_ONCE)
        with ThreadPoolExecutor(self.threads) as pool:  # It starts no thread until it is used.
            for rankings in (pool.map if min(self.threads, len(starts)) > 1 else map)(rank_block, starts):
                yield from rankings


def _shown(labels: NDArray[np.intp], squared: Values, likely: list[int], k: int) -> list[int]:
    """Choose the k nearest images to show. A likely label with no image among them replaces a repeated label."""
    nearest = smallest(squared, k)
    shown = nearest[squared[nearest].argsort(kind="stable")[:k]].tolist()
    shown_labels = labels[shown].tolist()
    for label in likely:
        if label in shown_labels:
            continue
        spare = next((at for at in reversed(range(k // 2, k)) if shown_labels.count(shown_labels[at]) > 1), None)
        of_label = (labels == label).nonzero()[0]
        if spare is not None and len(of_label) and squared[best := of_label[squared[of_label].argmin()]] < np.inf:
            del shown[spare], shown_labels[spare]
            shown.append(int(best))
            shown_labels.append(label)
    return sorted(shown, key=squared.__getitem__)
