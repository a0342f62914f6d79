"""Cross-validation folds that leave each held-out place with its neighbours in the map.

The floor is cut into square cells `(i, j)`, and a cell's fold is `(i - 2 j) mod 5`. On a grid survey,
each held-out place then keeps all eight of its neighbours.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from spinspace.errors import InputError

FOLDS = 5
SAME_PLACE_M = 0.08
_GRID_COHERENCE = 0.6
_MOST_PLACES_FITTED = 2000


def assign_folds(xy: np.ndarray, cell: float | None = None) -> tuple[np.ndarray, float]:
    """Each position's fold, and the cell's side. Images of one place always share a fold.

    Without `cell`, the cells are those of the survey's grid, or else as wide as its usual step.
    """
    if cell is not None and not 0 < cell < math.inf:
        raise InputError(f"the cell must be a length above 0, not {cell!r}")
    firsts = first_within(xy, SAME_PLACE_M)
    places = xy[np.unique(firsts)]
    if len(places) < FOLDS:
        raise InputError(f"cross-validation needs at least {FOLDS} different places, not {len(places)}")
    cell, origin = (cell, np.zeros(2)) if cell else _fit_grid(places)
    i, j = np.rint((xy[firsts] - origin) / cell).astype(np.int64).T
    folds = (i - 2 * j) % FOLDS
    if not np.ptp(folds):
        raise InputError(f"cells of {cell:g} m put every image in one fold: give a smaller --cell")
    return folds, cell


def first_within(xy: np.ndarray, radius: float) -> np.ndarray:
    """Thin points in order until none are within `radius`, and give for each the index of the one kept."""
    tree, firsts = KDTree(xy), np.full(len(xy), -1)
    for index in range(len(xy)):
        if firsts[index] < 0:
            near = np.array(tree.query_ball_point(xy[index], radius))
            firsts[near[firsts[near] < 0]] = index
    return firsts


def _fit_grid(places: np.ndarray) -> tuple[float, np.ndarray]:
    """The side and origin of the square grid, near the usual step, on which the places are most in phase."""
    step = float(np.median(KDTree(places).query(places, k=2)[0][:, 1]))
    sides = step * np.geomspace(0.8, 1.5, 600)
    sample = places[:: len(places) // _MOST_PLACES_FITTED + 1]
    phases = np.exp(2j * np.pi * sample / sides[:, None, None]).mean(axis=1)
    best = np.abs(phases).sum(axis=1).argmax()
    if np.abs(phases[best]).min() < _GRID_COHERENCE:
        return step, np.zeros(2)
    return float(sides[best]), np.angle(phases[best]) / math.tau * sides[best]
