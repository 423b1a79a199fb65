"""Fit the weights of coding/imaging/text_evidence.py, and compare them with the ones in use.

    python -m benchmarks.fit_text_weights [--images 280] [--seed 1]

A made-up name is drawn on each irma radiograph, in each script in turn, and the picture is screened. The examples are
the lines that reading left undecided: a line on the name's ink is writing, and any other is not. The fit uses every
second image, and both sets of weights are then scored on the others. Nothing is changed: copy the printed weights by
hand, and check them with benchmarks/burned_in_text.py.
"""

import argparse
import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.burned_in_text import images_of
from coding.imaging import text_screening
from coding.imaging.text_evidence import THRESHOLD, WEIGHTS, measures_of
from testbed.drawn_text import SCRIPTS, Case, drawn_on, installed_fonts, made_up_name


def undecided_lines(case: Case) -> Iterator[tuple[list[float], bool]]:
    """The measures of each line that the screening judges by its appearance, and whether it lies on the drawn name."""
    with patch.object(text_screening, "looks_like_writing", return_value=False) as judge:
        text_screening.find_text(case.picture)
    ink = np.argwhere(case.ink)[:, ::-1]  # (n, 2) as x, y
    for call in judge.call_args_list:
        line, measures = call.args[0], measures_of(*call.args)
        on_the_name = sum(map(line.holds, ink)) > 0.02 * line.length * line.height
        yield [measures[name] for name in WEIGHTS], on_the_name


def examples(paths: list[Path], rng: random.Random) -> tuple[np.ndarray, np.ndarray]:
    """Measures, (lines, weights), and whether each line is writing, (lines,)."""
    scripts = itertools.cycle([script for script in SCRIPTS if installed_fonts(script)])
    cases = (drawn_on(path, made_up_name(s, rng), s, rng) for path, s in zip(paths, scripts, strict=False))
    lines = [line for case in cases for line in undecided_lines(case)]
    return np.array([measures for measures, _ in lines]), np.array([is_writing for _, is_writing in lines])


def fit(measures: np.ndarray, is_writing: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the threshold. The measures are standardised for the fit, so that each is penalised alike."""
    mean, spread = measures.mean(axis=0), np.maximum(measures.std(axis=0), 1e-3)
    model = LogisticRegression(class_weight="balanced").fit((measures - mean) / spread, is_writing)
    weights = model.coef_[0] / spread
    return weights, float(weights @ mean - model.intercept_[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=280, help="for the fit, and as many again for the comparison")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, every = random.Random(options.seed), images_of("irma")
    tuning, held_out = (rng.sample(half, min(options.images, len(half))) for half in (every[::2], every[1::2]))

    weights, threshold = fit(*examples(tuning, rng))
    print(f"{'':16}{'in use':>8}{'fitted':>8}")
    for name, weight in zip(WEIGHTS, weights, strict=True):
        print(f"{name:16}{WEIGHTS[name]:8.1f}{weight:8.1f}")
    print(f"{'threshold':16}{THRESHOLD:8.1f}{threshold:8.1f}", flush=True)

    measures, is_writing = examples(held_out, rng)
    in_use = measures @ list(WEIGHTS.values()) > THRESHOLD
    for title, accepted in (("In use", in_use), ("Fitted", measures @ weights > threshold)):
        print(
            f"{title}: accepts {accepted[is_writing].sum()} of {is_writing.sum()} lines of writing, "
            f"and {accepted[~is_writing].sum()} of {(~is_writing).sum()} other lines"
        )


if __name__ == "__main__":
    main()
