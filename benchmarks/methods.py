"""The accuracy of the published methods: `python -m benchmarks.methods [TABLE...] [--keep-in FOLDER]`."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from retrieval.evaluation.reports import code_report, finding_report, region_report
from retrieval.methods import DEFAULT, NAMES, WITH_OPTIONS, method_named
from retrieval.methods.dynamic import DISTANCES, FixedDistance, Vectors
from retrieval.references import Method
from retrieval.scheme import official_scheme
from retrieval.trials import Trial, leave_one_out
from testbed.labelled_sets import IRMA, MIAS_SEVERITY, MIAS_TISSUE, UNIFESP_REGIONS, LabelledSet

Table = Iterator[Sequence[Any]]
Run = Callable[[LabelledSet, Method], list[Trial]]

OPTIONS = (
    *("warp=0", "warp=1", "warp=3", "context=0", "context=2", "gradients=0", "context=0,gradients=0"),
    *("threshold=0", "threshold=0.05", "threshold=0.2"),
)
PRESELECTIONS = (0, 113, 50, 11)
"""Of 567 images, 113 and 11 are the shares that the default of 2,000 is of 10,000 and of 100,000."""


def _codes(run: Run, method: Method) -> dict[str, Any]:
    return code_report(run(IRMA, method), official_scheme(), calibrated=False)


def accuracy(run: Run) -> Table:
    yield "Method", "top1", "95% interval", "top5", "top10", "irma_error", "2005 classes"
    for name in NAMES:
        if name != DEFAULT:
            report = _codes(run, method_named(name))
            figures = (report[key] for key in ("top1", "top1_interval", "top5", "top10", "irma_error"))
            yield name, *figures, report["classes_2005"]["top1"]


def options(run: Run) -> Table:
    yield "idm with", "top1"
    for changed in OPTIONS:
        yield changed, _codes(run, method_named(f"idm:{changed}"))["top1"]


def preselection(run: Run) -> Table:
    yield "Method", *(f"preselect={kept}" for kept in PRESELECTIONS)
    for name in WITH_OPTIONS:
        yield name, *(_codes(run, method_named(f"{name}:preselect={kept}"))["top1"] for kept in PRESELECTIONS)


def findings(run: Run) -> Table:
    yield "Set", "Method", "top1", "95% interval", "commonest class", "precision at 10", "recall at 10"
    for images in (MIAS_SEVERITY, MIAS_TISSUE):
        for name in (DEFAULT, "dynamic", "dynamic-fixed"):
            report = finding_report(run(images, method_named(name)))
            tenth = report["by_rank"][-1]
            figures = (report[key] for key in ("top1", "top1_interval", "baseline"))
            yield images.table, name, *figures, tenth["precision"], tenth["recall"]


def single_distances(run: Run) -> Table:
    """Whether choosing for each query does better than any one of the distances that there are to choose from."""

    class Always(FixedDistance):
        def distance_for(self, vector: Vectors) -> str:
            return distance

    yield "Distance", *(images.table for images in (IRMA, MIAS_SEVERITY, MIAS_TISSUE))
    for distance in DISTANCES:
        yield distance, *(finding_report(run(each, Always()))["top1"] for each in (IRMA, MIAS_SEVERITY, MIAS_TISSUE))


def regions(run: Run) -> Table:
    keys = ("exact_match", "exact_match_interval", "any_match", "hamming_similarity")
    yield "Method", *keys
    for name in (DEFAULT, "idm-tamura"):
        report = region_report(run(UNIFESP_REGIONS, method_named(name)))
        yield name, *(report[key] for key in keys)


TABLES = {table.__name__: table for table in (accuracy, options, preselection, findings, single_distances, regions)}


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " to ".join(map(_cell, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--keep-in", type=Path, metavar="FOLDER", help="keep the features here between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(sorted(unknown))}")

    def run(images: LabelledSet, method: Method) -> list[Trial]:
        return list(leave_one_out(images.references(method, arguments.keep_in)))

    with threadpool_limits(1):
        for name in arguments.tables or TABLES:
            print(f"\n{name}\n")
            for row in TABLES[name](run):
                print("|", " | ".join(map(_cell, row)), "|", flush=True)


if __name__ == "__main__":
    main()
