"""How strongly the other references contradict one reference's code."""

from dataclasses import dataclass, replace

from retrieval.descriptors.base import Features
from retrieval.methods.default import Default
from retrieval.references import References

RIDGE = 0.02
"""The regression's ridge. It is higher than for suggestions, because some neighbours have wrong codes too."""
TWIN_DISTANCE = 0.33
"""Closer images count as near-duplicates. Most rescaled copies are closer; distinct images start at about 0.35."""
_TWIN_SHORTLIST = 10


@dataclass(frozen=True)
class Doubt:
    score: float
    """The best other label's score less its own: about -1 when all agree, about 1 when all contradict."""
    suggested: str
    """The label that the other references suggest. It may be the image's own."""
    neighbour_ids: list[int]
    twin_id: int | None
    """A near-duplicate with another label, of any patient."""


def doubt(references: References, row: int) -> Doubt:
    """Judge one reference's label by the other references, with the default method.

    The patient's own images are left out, because they tend to share a mistake.
    """
    if not isinstance(references.method, Default):
        raise TypeError("Only the default method can doubt a code.")
    method = replace(references.method, ridge=RIDGE)
    (label,), (vector,) = references.labels_of([row]), references.features_of([row])
    ranking = references.rank(vector, references.patients != references.patients[row], method=method)
    rival = max((score for other, score in ranking.scores.items() if other != label), default=0.0)
    suggested = next(iter(ranking.scores), label)
    return Doubt(rival - ranking.scores.get(label, 0.0), suggested, ranking.ids, _twin(method, vector, references, row))


def _twin(method: Default, vector: Features, references: References, row: int) -> int | None:
    others = references.labels != references.labels[row]
    if not others.any():
        return None
    rows, _, (squared, _) = method.near(vector, references, others, _TWIN_SHORTLIST)
    return int(references.ids[rows[squared.argmin()]]) if squared.min() <= TWIN_DISTANCE**2 else None
