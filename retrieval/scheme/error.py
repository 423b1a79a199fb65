"""ImageCLEF's hierarchical error: early mistakes cost more than late ones, and `*` costs half a mistake."""

from retrieval.scheme.tree import AXES, Scheme


def hierarchical_error(truth: str, guess: str, scheme: Scheme) -> float:
    """From 0 (all right) to 1 (every axis wrong from its first character)."""
    axes = zip(AXES, truth.split("-"), guess.split("-"), strict=True)
    return sum(axis_error(axis, true, guessed, scheme) for axis, true, guessed in axes) / len(AXES)


def axis_error(axis: str, truth: str, guess: str, scheme: Scheme) -> float:
    if set(truth) == {"C"}:  # Clutter: the campaign did not score it.
        return 0.0
    total = cost = 0.0
    wrong = unsure = False
    for depth, (true, guessed) in enumerate(zip(truth, guess, strict=True)):
        weight = 1 / ((depth + 1) * max(1, len(scheme.children(axis, truth[:depth]))))
        total += weight
        unsure = unsure or (guessed == "*" and not wrong)
        wrong = wrong or (guessed != true and not unsure)
        if wrong:
            cost += weight
        elif unsure and true != "0":
            cost += weight / 2
    return cost / total
