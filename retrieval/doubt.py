"""How strongly the other references contradict one reference's code."""

from dataclasses import dataclass

from retrieval.references import References


@dataclass(frozen=True)
class Doubt:
    score: float
    suggested: str
    neighbour_ids: list[int]
    twin_id: int | None


def doubt(references: References, row: int) -> Doubt:
    (label,) = references.labels_of([row])
    ranking = references.rank(references.features_of([row])[0], references.patients != references.patients[row])
    return Doubt(1 - ranking.scores.get(label, 0.0), next(iter(ranking.scores), label), ranking.ids, None)
