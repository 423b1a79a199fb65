"""How often the default method is right, and how well it knows: `python -m benchmarks.accuracy [PART...]`."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.confidence_prior import young_sites
from benchmarks.hospitals import Hospital, body_part, irma, labelled, unfamiliar_vectors, unifesp
from retrieval.advice import SURE, Advice, advise
from retrieval.confidence import Calibration
from retrieval.descriptors.base import Picture
from retrieval.descriptors.default import projection
from retrieval.descriptors.framing import evened, squeezed, trimmed
from retrieval.descriptors.model import tokens
from retrieval.doubt import doubt
from retrieval.evaluation.reliability import unseen_advice
from retrieval.evaluation.shares import wilson_interval
from retrieval.methods.default import Default
from retrieval.scheme import AXES, official_scheme
from retrieval.teaching import teaching_order
from retrieval.trials import Trial, leave_one_out
from testbed.labelled_sets import MIAS_SEVERITY, MIAS_TISSUE, UNIFESP_REGIONS, LabelledSet, pictures_of

Outcomes = list[bool]
SEEDS = range(5)


def share(outcomes: Sequence[bool]) -> str:
    interval = wilson_interval(sum(outcomes), len(outcomes))
    return f"{100 * np.mean(outcomes):.1f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})" if interval else "none"


def advised(trials: Iterable[Trial], calibration: Calibration) -> list[Advice]:
    return [advise(trial.ranking, calibration, official_scheme()) for trial in trials]


def first_right(trials: Sequence[Trial], level: Callable[[str], str] = str) -> Outcomes:
    pairs = zip(trials, advised(trials, Calibration()), strict=True)
    return [level(advice.suggestions[0].code) == level(trial.truth) for trial, advice in pairs]


def table(
    film: Hospital, digital: Hospital, method: Default, seen: Callable[[Trial], Trial] = lambda trial: trial
) -> dict[str, Outcomes]:
    common, whole, second = (
        [seen(trial) for trial in leave_one_out(site.references(method))] for site in (film.common(), film, digital)
    )
    across = [seen(trial) for trial in digital.against(film.references(method))]
    return {
        "irma, codes with 5 or more images": first_right(common),
        "the same, among the ten images": [trial.truth in trial.neighbour_labels for trial in common],
        "irma, all": first_right(whole),
        "unifesp": first_right(second),
        "unifesp against irma, body part": first_right(across, body_part),
    }


def held_out(hospital: Hospital) -> tuple[list[Trial], list[Advice]]:
    trials = list(leave_one_out(hospital.references()))
    return trials, unseen_advice(trials, official_scheme())


def sure_and_right(
    trials: Sequence[Trial], advice: Sequence[Advice], level: Callable[[str], str] = str
) -> tuple[Outcomes, Outcomes]:
    """Whether each image's first suggestion is sure, and whether each sure one is right."""
    sure = [one.suggestions[0].confidence >= SURE for one in advice]
    return sure, [right for right, covered in zip(first_right(trials, level), sure, strict=True) if covered]


def unfamiliar_auroc() -> tuple[float, Outcomes, Outcomes]:
    """With which of unifesp's own images, and which of the others, are called unfamiliar."""
    trials, own = held_out(unifesp())
    references, calibration = unifesp().references(), Calibration.fit(trials)
    others = [advise(references.rank(vector), calibration, official_scheme()) for vector in unfamiliar_vectors()]
    area = roc_auc_score([0] * len(own) + [1] * len(others), [one.novelty for one in own + others])
    return area, [one.unfamiliar for one in own], [one.unfamiliar for one in others]


def wrong_codes_found(seed: int, confusable: bool = False) -> Outcomes:
    """Spoil 5% of irma's codes: is each among the most doubtful tenth?"""
    hospital, chance = irma(), np.random.RandomState(seed)
    labels, points = np.array(hospital.labels), hospital.vectors.astype(np.float32)
    spoilt, codes = chance.choice(len(labels), round(0.05 * len(labels)), replace=False), list(hospital.labels)
    for row in spoilt:
        others = labels != labels[row]
        nearest = labels[others][np.argmax(points[others] @ points[row])]
        codes[row] = str(nearest if confusable else chance.choice(np.unique(labels[others])))
    references = hospital.relabelled(codes).references()
    most_doubtful = np.argsort([-doubt(references, row).score for row in range(len(codes))])[: len(codes) // 10]
    return np.isin(spoilt, most_doubtful).tolist()


def right_after(hospital: Hospital, coded: Sequence[int]) -> Outcomes:
    rest = hospital.only(np.setdiff1d(np.arange(len(hospital.labels)), coded))
    return first_right(rest.against(hospital.only(coded).references()))


def labels_right(images: LabelledSet) -> Outcomes:
    return [next(iter(one.ranking.scores)) == one.truth for one in leave_one_out(labelled(images).references())]


def print_table() -> None:
    for name, outcomes in table(irma(), unifesp(), Default()).items():
        print(f"{name} ({len(outcomes)}): {share(outcomes)}")
    for images in (UNIFESP_REGIONS, MIAS_SEVERITY, MIAS_TISSUE):
        print(f"{images.table}: {share(labels_right(images))}")


def print_parts() -> None:
    def row(name: str, results: dict[str, Outcomes]) -> None:
        print(f"{name:40}" + "".join(f"{100 * np.mean(outcomes):7.1f}" for outcomes in results.values()), flush=True)

    def framed(frame: Callable[[Picture], np.ndarray]) -> list[Hospital]:
        sets = (LabelledSet(f"{name}/codes.csv", f"{name}/images", "code") for name in ("irma", "unifesp"))
        return [
            replace(labelled(one), vectors=np.array([projection().vector(tokens(frame(p))) for p in pictures_of(one)]))
            for one in sets
        ]

    def nearest_alone(trial: Trial) -> Trial:
        return replace(trial, ranking=replace(trial.ranking, scores={trial.neighbour_labels[0]: 1.0}))

    sites = irma(), unifesp()
    row("the default", table(*sites, Default()))
    row("exact search", table(*sites, Default(exact=True)))
    row("no kindred codes", table(*sites, Default(kinship=())))
    row("nearest image, no regression or mirrors", table(*sites, Default(), nearest_alone))
    row("tones not evened", table(*framed(lambda picture: squeezed(trimmed(picture))), Default()))
    row("borders not trimmed", table(*framed(lambda picture: evened(squeezed(picture))), Default()))


def print_confidence() -> None:
    def line(name: str, trials: Sequence[Trial], advice: Sequence[Advice], level: Callable[[str], str] = str) -> None:
        sure, right = sure_and_right(trials, advice, level)
        stated = 100 * np.mean([one.suggestions[0].confidence for one in advice])
        actual = 100 * np.mean(first_right(trials, level))
        print(f"{name}: sure of {share(sure)}, those right {share(right)}; says {stated:.1f}, is {actual:.1f} overall")

    for name, home, other in (("irma", irma(), unifesp()), ("unifesp", unifesp(), irma())):
        trials, advice = held_out(home)
        line(name, trials, advice)
        for place, axis in enumerate(AXES):
            right = [
                one.suggestions[0].code.split("-")[place] == trial.truth.split("-")[place]
                for trial, one in zip(trials, advice, strict=True)
                if one.axis_confidence[axis] >= SURE
            ]
            print(f"  {axis}: sure of {100 * len(right) / len(trials):.1f}, those right {share(right)}")
        visitors = other.against(home.references())
        line(
            f"the other hospital against {name}, body part",
            visitors,
            advised(visitors, Calibration.fit(trials)),
            body_part,
        )

    young: dict[str, tuple[list[Trial], list[Advice]]] = defaultdict(lambda: ([], []))
    for kind, site, asked in young_sites(unifesp(), repeats=10):
        trials = asked.against(site.references())
        young[kind][0].extend(trials)
        young[kind][1].extend(advised(trials, Calibration.fit(leave_one_out(site.references()))))
    for kind, (trials, advice) in young.items():
        line(f"unifesp with {kind}", trials, advice)


def print_unfamiliar() -> None:
    area, own, others = unfamiliar_auroc()
    print(f"AUROC {area:.3f}; called unfamiliar: {share(others)} of unifesp/unfamiliar, {share(own)} of its own images")


def print_doubt() -> None:
    for name, confusable in (("any code in use", False), ("the nearest other code", True)):
        print(
            f"replaced by {name}: {share([found for seed in SEEDS for found in wrong_codes_found(seed, confusable)])}"
        )


def print_teaching() -> None:
    for name, hospital in (("irma", irma()), ("unifesp", unifesp())):
        order = teaching_order(hospital.vectors, hospital.vectors[:0], 200)
        for count in (25, 50, 100, 200):
            at_random = [np.random.RandomState(seed).permutation(len(hospital.labels))[:count] for seed in SEEDS]
            mean = 100 * np.mean([right_after(hospital, coded) for coded in at_random])
            print(f"{name}, after {count}: {share(right_after(hospital, order[:count]))}; at random {mean:.1f}")


PARTS = {
    "table": print_table,
    "confidence": print_confidence,
    "unfamiliar": print_unfamiliar,
    "doubt": print_doubt,
    "teaching": print_teaching,
    "parts": print_parts,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part '{min(unknown)}'")
    threadpool_limits(1)  # As in the product. Other threads round otherwise, and int8 magnifies that.
    for name in names:
        print(f"\n{name} (percent, with 95% intervals)", flush=True)
        PARTS[name]()


if __name__ == "__main__":
    main()
