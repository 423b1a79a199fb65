"""Fit the prior in retrieval/confidence.py: `python -m benchmarks.confidence_prior`.

It must hold for a site that has only just begun, so the trials come from small samples of irma.
"""

from collections.abc import Iterator

import numpy as np

from retrieval.confidence import PRIOR, likeliest_coefficients
from retrieval.trials import Trial
from testbed.hospitals import Hospital, irma

SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 400)
CODES = (1, 2, 4)
SOFTENED = 0.8
"""The fitted coefficients are multiplied by this, because few sites are coded as carefully as irma."""


def small_sites(hospital: Hospital, repeats: int, queries: int = 40) -> Iterator[tuple[str, Hospital, Hospital]]:
    """Yield small sites: a description, the references, and query images from other patients."""
    random = np.random.RandomState(0)
    labels = np.array(hospital.labels)
    for _ in range(repeats):
        order = random.permutation(len(labels))
        asked = order[:queries]
        rest = order[~np.isin(hospital.patients[order], hospital.patients[asked])]
        for size in SIZES:
            yield f"{size} images", hospital.only(rest[:size]), hospital.only(asked)
        for count in CODES:
            codes = list(dict.fromkeys(labels[rest]))[:count]
            yield f"{count} codes", hospital.only(rest[np.isin(labels[rest], codes)]), hospital.only(asked)


def main() -> None:
    trials: list[Trial] = []
    for kind, site, asked in small_sites(irma(), repeats=25):
        if kind.endswith("images"):
            trials += asked.against(site.references())
    fitted = likeliest_coefficients(trials, [0] * len(PRIOR), [5] * len(PRIOR))
    print(tuple(round(SOFTENED * value, 1) for value in fitted))


if __name__ == "__main__":
    main()
