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
    """The most images to use as queries. All references are searched."""


def start(kind: str, options: EvaluationOptions, user: User) -> Job:
    method_at(Site.current(), options.method)
    labelled_images(options.label)
    return enqueue(kind, vars(options), key=kind, user=user)


def evaluate_job(job: Job) -> dict[str, Any]:
    return evaluate(EvaluationOptions(**job.arguments), progress_of(job))


def compare_job(job: Job) -> dict[str, Any]:
    return compare(EvaluationOptions(**job.arguments), NAMES, progress_of(job))


def references_for(options: EvaluationOptions, progress: Progress) -> tuple[References, Mask, bool]:
    """Load the references. Returns them, a mask of those with enough images per label, and whether they are the demo's.

    The demo's images are used only when the site has no others.
    """
    method = method_at(Site.current(), options.method)
    demo = not labelled_images(options.label).exists() and labelled_images(options.label, demo=True).exists()
    describe_all(labelled_images(options.label, demo), method.descriptor, progress)
    references = private_index(method, options.label, demo).references
    return references, np.bincount(references.labels)[references.labels] >= options.min_per_code, demo


def evaluate(options: EvaluationOptions, progress: Progress) -> dict[str, Any]:
    references, usable, demo = references_for(options, progress)
    rows = sample_rows(references, options.sample, usable)
    trials, seconds, last = [], [], time.perf_counter()
    for trial in leave_one_out(references, rows, usable):
        trials.append(trial)
        seconds.append(time.perf_counter() - last)
        progress(len(trials), len(rows))
        last = time.perf_counter()
    return {
        **report_on(trials, options, references, usable),
        "demo": demo,
        "cross_validated": references.method.trains,
        # The median leaves out the few queries that waited for training.
        "ms_per_query": round(1000 * float(np.median(seconds)), 2) if seconds else None,
    }


def report_on(
    trials: Sequence[Trial],
    options: EvaluationOptions,
    references: References,
    usable: Mask,
    calibration: Calibration | None = None,
) -> dict[str, Any]:
    if options.label == "finding":
        figures = finding_report(trials, Counter(references.labels_of(np.flatnonzero(usable))))
    elif options.label == "regions":
        figures = region_report(trials)
    else:
        calibrated = references.method.name == DEFAULT
        figures = code_report(trials, site_scheme().tree, calibrated=calibrated, calibration=calibration)
    return {"method": options.method, "label": options.label, "references": int(usable.sum()), **figures}


def compare(options: EvaluationOptions, methods: Sequence[str], progress: Progress) -> dict[str, Any]:
    rows = []
    for place, name in enumerate(methods):

        def share(done: int, total: int, place: int = place) -> None:
            progress(100 * place + 100 * done // max(total, 1), 100 * len(methods))

        report = evaluate(EvaluationOptions(name, options.label, options.min_per_code, options.sample), share)
        title = TITLES[method_at(Site.current(), name).name]
        rows.append({"title": title, **{key: report[key] for key in COMPARED if key in report}})
    return {"label": options.label, "methods": rows}
