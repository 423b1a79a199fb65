"""Recover the warp that a distortion model chose, so that the search page can show it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retrieval.descriptors.base import Picture
from retrieval.descriptors.icons import SIDE, icon
from retrieval.distances.distortion import IDM, Floats, Settings, align_columns, align_pixels, pixel_costs, settings_for
from retrieval.distances.options import Distortion


@dataclass(frozen=True)
class Warp:
    query: Picture
    reference: Picture
    deformed: Picture
    """The reference's pixels, each moved to the query pixel that chose it. All three are (32, 32)."""
    displacement: NDArray[np.intp]
    """(32, 32, 2): the rows down and the columns right from each query pixel to its match."""
    distance: float


def warped(
    query_picture: Picture, reference_picture: Picture, model: str = "idm", options: Distortion | None = None
) -> Warp:
    """`model` is one of `idm`, `p2dhmm` and `p2dhmdm`. A distortion method has its own `model` and `options`."""
    settings = settings_for(model, options or Distortion())
    query, reference = icon(query_picture), icon(reference_picture)
    costs = pixel_costs(query, reference, settings)
    centre = np.array(costs.shape[:2]) // 2
    shifts = _free_shifts(costs) if settings.model == IDM else _ordered_shifts(costs, settings)
    rows, columns = np.indices((SIDE, SIDE))
    cost = costs[shifts[..., 0], shifts[..., 1], rows, columns].mean() / settings.values
    displacement = shifts - centre
    deformed = reference[rows + displacement[..., 0], columns + displacement[..., 1]]
    return Warp(query, reference, deformed, displacement, float(np.sqrt(cost)))


def _free_shifts(costs: Floats) -> NDArray[np.intp]:
    """(SIDE, SIDE, 2): each pixel's cheapest shift. Ties go to the shortest, so flat areas stay where they are."""
    shifts = np.indices(costs.shape[:2]).reshape(2, -1).T
    shifts = shifts[np.argsort(np.square(shifts - shifts.mean(axis=0)).sum(axis=1), kind="stable")]
    return shifts[costs[shifts[:, 0], shifts[:, 1], :, :SIDE].argmin(axis=0)]


def _ordered_shifts(costs: Floats, settings: Settings) -> NDArray[np.intp]:
    paths = np.empty((len(costs) + 2, len(costs), SIDE, SIDE), np.float32)
    align_pixels(costs, settings, paths)
    shifts = np.empty((SIDE, SIDE, 2), np.intp)
    for column, right in enumerate(_traced(align_columns(paths))):
        for row, down in enumerate(_traced(paths[:, right, :, column])):
            across = _best_near(right + settings.sideways, costs[down, :, row, column], settings.sideways)
            shifts[row, column] = down, across
    return shifts


def _traced(walk: Floats) -> list[int]:
    """Trace the cheapest path back through a (1 + shift, step) table of costs. Returns the shift at each step."""
    places = [len(walk) // 2]
    for step in reversed(range(SIDE - 1)):
        places.append(_best_near(places[-1], walk[:, step], 1))
    return [place - 1 for place in reversed(places)]


def _best_near(place: int, costs: Floats, reach: int) -> int:
    return min((place, place - reach, place + reach), key=costs.__getitem__)
