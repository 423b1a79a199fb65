"""Summarise trials as figures for JSON. Shares run from 0 to 1, and are None where there is nothing to count.

An image for which a method had no answer counts as wrong.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from retrieval.confidence import Calibration
from retrieval.evaluation.reliability import reliability_report, unseen_advice
from retrieval.evaluation.shares import mean, wilson_interval
from retrieval.scheme import AXES, UNKNOWN, WIDTHS, Scheme, hierarchical_error
from retrieval.scheme.classes_2005 import class_of
from retrieval.scheme.error import axis_error
from retrieval.scheme.regions import REGIONS, region_bits
from retrieval.trials import Trial

SHOWN = range(1, 11)
MOST_CONFUSIONS = 20
MOST_EXAMPLES = 6


class _Answer(NamedTuple):
    trial: Trial
    guess: str
    """The first suggestion, or UNKNOWN if there was none."""

    @property
    def right(self) -> bool:
        return self.guess == self.trial.truth


def code_report(
    trials: Sequence[Trial], scheme: Scheme, *, calibrated: bool, calibration: Calibration | None = None
) -> dict[str, Any]:
    """Report the accuracy of codes.

    With `calibrated`, the answer is the suggestion that a reader would see, and its confidence is judged too.
    That confidence is cross-validated, unless a `calibration` is given that was fitted on other images.
    """
    if not calibrated:
        return _code_figures([_Answer(trial, _first_label(trial, UNKNOWN)) for trial in trials], scheme)
    answers, outcomes = [], []
    for trial, advice in zip(trials, unseen_advice(trials, scheme, calibration), strict=True):
        first = next(iter(advice.suggestions), None)
        answers.append(_Answer(trial, first.code if first else UNKNOWN))
        outcomes.append((float(first.confidence) if first else 0.0, answers[-1].right))
    return _code_figures(answers, scheme) | reliability_report(outcomes)


def finding_report(trials: Sequence[Trial], totals: Mapping[str, int] | None = None) -> dict[str, Any]:
    """Report the accuracy of findings, with precision and recall at each rank.

    Precision is the share of the neighbours so far that have the image's finding. Recall is their share of all other
    images with it. `totals` counts the references of each finding; pass it when the trials are only a sample.
    """
    answers = [_Answer(trial, _first_label(trial, UNKNOWN)) for trial in trials]
    if totals is None:
        seen = {trial.image_id: trial.truth for trial in trials}
        for trial in trials:
            seen.update(zip(trial.ranking.ids, trial.neighbour_labels, strict=True))
        totals = Counter(seen.values())
    counts = Counter(trial.truth for trial in trials)
    commonest = max(sorted(counts), key=counts.__getitem__, default=None)
    return _headline(answers) | {
        "commonest": commonest,
        "baseline": mean(trial.truth == commonest for trial in trials),
        "by_rank": [_at_rank(rank, trials, totals) for rank in SHOWN],
        "findings": _by_label(answers, "finding"),
        "confusions": _confusions(answers),
    }


def region_report(trials: Sequence[Trial]) -> dict[str, Any]:
    """ImageCLEF 2015's measures. With no answer, no region is predicted."""
    bits = [(region_bits(trial.truth), region_bits(_first_label(trial, ""))) for trial in trials]
    exact = [truth == guess for truth, guess in bits]
    return {
        "images": len(trials),
        "exact_match": mean(exact),
        "exact_match_interval": wilson_interval(sum(exact), len(exact)),
        "any_match": mean(bool(truth & guess) or truth == guess for truth, guess in bits),
        "hamming_similarity": mean(1 - (truth ^ guess).bit_count() / len(REGIONS) for truth, guess in bits),
        "by_shown": _by_shown(trials),
        "regions": [
            {
                "region": region,
                "images": sum(truth >> bit & 1 for truth, _ in bits),
                "precision": mean(truth >> bit & 1 for truth, guess in bits if guess >> bit & 1),
                "recall": mean(guess >> bit & 1 for truth, guess in bits if truth >> bit & 1),
            }
            for bit, region in enumerate(REGIONS)
        ],
    }


def _first_label(trial: Trial, otherwise: str) -> str:
    return next(iter(trial.ranking.scores), otherwise)


def _by_shown(trials: Sequence[Trial]) -> list[float | None]:
    return [mean(trial.truth in trial.neighbour_labels[:shown] for trial in trials) for shown in SHOWN]


def _headline(answers: Sequence[_Answer]) -> dict[str, Any]:
    by_shown = _by_shown([answer.trial for answer in answers])
    return {
        "images": len(answers),
        "top1": mean(answer.right for answer in answers),
        "top5": by_shown[4],
        "top10": by_shown[9],
        "top1_interval": wilson_interval(sum(answer.right for answer in answers), len(answers)),
        "by_shown": by_shown,
    }


def _code_figures(answers: Sequence[_Answer], scheme: Scheme) -> dict[str, Any]:
    pairs = [(trial.truth, guess) for trial, guess in answers]
    parts = {
        axis: [(truth.split("-")[place], guess.split("-")[place]) for truth, guess in pairs]
        for place, axis in enumerate(AXES)
    }
    classes = [(number, class_of(guess)) for truth, guess in pairs if (number := class_of(truth))]
    return _headline(answers) | {
        "irma_error": mean(hierarchical_error(truth, guess, scheme) for truth, guess in pairs),
        "axes": {
            axis: {
                "top1": mean(truth == guess for truth, guess in parts[axis]),
                "irma_error": mean(axis_error(axis, truth, guess, scheme) for truth, guess in parts[axis]),
            }
            for axis in AXES
        },
        # For each axis, how often its first one, two, ... characters are right.
        "depths": {
            axis: [
                mean(truth[:depth] == guess[:depth] for truth, guess in parts[axis]) for depth in range(1, width + 1)
            ]
            for axis, width in WIDTHS.items()
        },
        # Only the images whose true code lies in one of the classes.
        "classes_2005": {
            "images": len(classes),
            "classes": len({truth for truth, _ in classes}),
            "top1": mean(truth == guess for truth, guess in classes),
        },
        "codes": _by_label(answers, "code"),
        "confusions": _confusions(answers),
    }


def _by_label(answers: Sequence[_Answer], key: str) -> list[dict[str, Any]]:
    images = Counter(answer.trial.truth for answer in answers)
    right = Counter(answer.trial.truth for answer in answers if answer.right)
    labels = sorted(images, key=lambda label: (-images[label], label))
    return [{key: label, "images": images[label], "right": right[label]} for label in labels]


def _confusions(answers: Sequence[_Answer]) -> list[dict[str, Any]]:
    mistaken: dict[tuple[str, str], list[int]] = defaultdict(list)
    for answer in answers:
        if not answer.right and answer.guess != UNKNOWN:
            mistaken[answer.trial.truth, answer.guess].append(answer.trial.image_id)
    worst = sorted(mistaken.items(), key=lambda entry: (-len(entry[1]), entry[0]))[:MOST_CONFUSIONS]
    return [
        {"truth": truth, "suggested": guess, "images": len(ids), "examples": ids[:MOST_EXAMPLES]}
        for (truth, guess), ids in worst
    ]


def _at_rank(rank: int, trials: Sequence[Trial], totals: Mapping[str, int]) -> dict[str, Any]:
    precisions, recalls = [], []
    for trial in trials:
        shown = trial.neighbour_labels[:rank]
        alike = shown.count(trial.truth)
        precisions.append(alike / len(shown) if shown else 0.0)
        if others := max(alike, totals.get(trial.truth, 1) - 1):
            recalls.append(alike / others)
    return {"rank": rank, "precision": mean(precisions), "recall": mean(recalls)}
