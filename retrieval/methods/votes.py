"""Add up the default method's weights of single references into scores of labels."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retrieval.methods.regression import Places, Values
from retrieval.references import References

CANDIDATES = 20
RelatedCodes = tuple[tuple[slice, float], ...]
RELATED_CODES = ((slice(9, 11), 0.3), (slice(9, 10), 0.1), (slice(5, 8), 0.15))
"""Pairs of a code's characters (body part, body region, direction) and the share of its score that comes from
all codes with the same characters there. Otherwise a hand that is coded in six ways would lose to a foot that is coded
in one.
"""
_CODE = re.compile(r"\w{4}(-\w{3}){3}")


class Votes(NamedTuple):
    scores: dict[str, float]
    """The candidates, best first."""
    mirrored: frozenset[str]
    lone_share: float
    """The share of the voters whose label no other voter has."""


class Ballot:
    """The labels of some references, and of their mirrors, numbered in alphabetical order."""

    def __init__(self, references: References, rows: NDArray[np.intp], related_codes: RelatedCodes) -> None:
        used, label_of_row = np.unique(references.labels[rows], return_inverse=True)
        own = [references.vocabulary[number] for number in used.tolist()]
        flipped = [references.mirror(label) for label in own]
        self.labels = sorted({*own, *flipped})
        self.number_of = {label: number for number, label in enumerate(self.labels)}
        self.own, self._flipped = (
            np.array([self.number_of[label] for label in labels])[label_of_row] for labels in (own, flipped)
        )
        self._has_side = np.array([references.mirror(label) != label for label in self.labels])
        self._families = [
            (np.unique([label[characters] for label in self.labels], return_inverse=True)[1], share)
            for characters, share in (related_codes if all(map(_CODE.fullmatch, self.labels)) else ())
        ]

    def count(self, places: Places, weights: Values) -> Votes:
        """Score the labels from (2, places) weights: those of the references at `places`, and of their mirrors."""
        own, flipped, size = self.own[places], self._flipped[places], len(self.labels)
        from_own, from_flipped = np.bincount(own, weights[0], size), np.bincount(flipped, weights[1], size)
        voters, flipped_voters = np.bincount(own, minlength=size), np.bincount(flipped, minlength=size)
        votes = from_own + from_flipped
        scores = votes * (1 - sum(share for _, share in self._families))
        for family, share in self._families:
            scores += share * np.bincount(family, votes)[family]
        named = (voters + flipped_voters).nonzero()[0]
        best = named[(-scores[named]).argsort(kind="stable")[:CANDIDATES]]
        mirrored = self._has_side & (flipped_voters > 0) & ((voters == 0) | (from_flipped > from_own))
        return Votes(
            dict(zip(map(self.labels.__getitem__, best.tolist()), scores[best].tolist(), strict=True)),
            frozenset(map(self.labels.__getitem__, best[mirrored[best]].tolist())),
            int(np.count_nonzero(voters == 1)) / len(places),
        )
