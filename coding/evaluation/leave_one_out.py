"""Measure methods on the site's own references, through the same search that readers get."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coding.jobs.queue import Progress, enqueue, progress_of
from coding.models import Job, Site, User
from coding.search.live_index import labelled_images, private_index
from coding.search.methods import method_at
from coding.search.vectors import describe_all
from coding.site.scheme import site_scheme
from retrieval.confidence import Calibration
from retrieval.evaluation.reports import code_report, finding_report, region_report
from retrieval.methods import DEFAULT, NAMES, TITLES
from retrieval.references import Mask, References
from retrieval.trials import Trial, leave_one_out, sample_rows

SAMPLE = 3000
COMPARED = ("method", "images", "top1", "top5", "top10", "irma_error", "exact_match", "by_shown", "ms_per_query")


@dataclass(frozen=True)
class EvaluationOptions:
    method: str = DEFAULT
    label: str = "code"
    min_per_code: int = 1
    sample: int = SAMPLE
    """The most images to ask about. All references are searched."""


def start(kind: str, plan: EvaluationOptions, user: User) -> Job:
    method_at(Site.current(), plan.method)
    labelled_images(plan.label)
    return enqueue(kind, vars(plan), key=kind, user=user)


def evaluate_job(job: Job) -> dict[str, Any]:
    return evaluate(EvaluationOptions(**job.arguments), progress_of(job))


def compare_job(job: Job) -> dict[str, Any]:
    return compare(EvaluationOptions(**job.arguments), NAMES, progress_of(job))


def references_for(plan: EvaluationOptions, progress: Progress) -> tuple[References, Mask, bool]:
    """The references, which of them count, and whether they are the demo's because the site has no others."""
    method = method_at(Site.current(), plan.method)
    demo = not labelled_images(plan.label).exists() and labelled_images(plan.label, demo=True).exists()
    describe_all(labelled_images(plan.label, demo), method.descriptor, progress)
    references = private_index(method, plan.label, demo).references
    return references, np.bincount(references.labels)[references.labels] >= plan.min_per_code, demo


def evaluate(plan: EvaluationOptions, progress: Progress) -> dict[str, Any]:
    references, usable, demo = references_for(plan, progress)
    rows = sample_rows(references, plan.sample, usable)
    trials, seconds, last = [], [], time.perf_counter()
    for trial in leave_one_out(references, rows, usable):
        trials.append(trial)
        seconds.append(time.perf_counter() - last)
        progress(len(trials), len(rows))
        last = time.perf_counter()
    return {
        **report_on(trials, plan, references, usable),
        "demo": demo,
        "cross_validated": references.method.trains,
        # The median leaves out the few queries that waited for training.
        "ms_per_query": round(1000 * float(np.median(seconds)), 2) if seconds else None,
    }


def report_on(
    trials: Sequence[Trial],
    plan: EvaluationOptions,
    references: References,
    usable: Mask,
    calibration: Calibration | None = None,
) -> dict[str, Any]:
    if plan.label == "finding":
        figures = finding_report(trials, Counter(references.labels_of(np.flatnonzero(usable))))
    elif plan.label == "regions":
        figures = region_report(trials)
    else:
        calibrated = references.method.name == DEFAULT
        figures = code_report(trials, site_scheme().tree, calibrated=calibrated, calibration=calibration)
    return {"method": plan.method, "label": plan.label, "references": int(usable.sum()), **figures}


def compare(plan: EvaluationOptions, methods: Sequence[str], progress: Progress) -> dict[str, Any]:
    rows = []
    for place, name in enumerate(methods):

        def share(done: int, total: int, place: int = place) -> None:
            progress(100 * place + 100 * done // max(total, 1), 100 * len(methods))

        report = evaluate(EvaluationOptions(name, plan.label, plan.min_per_code, plan.sample), share)
        title = TITLES[method_at(Site.current(), name).name]
        rows.append({"title": title, **{key: report[key] for key in COMPARED if key in report}})
    return {"label": plan.label, "methods": rows}
