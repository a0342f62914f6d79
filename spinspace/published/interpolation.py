"""The papers' interpolated hypersurface: a smooth function of position through each place's coefficients."""

import numpy as np

from ..floor import FloorGrid
from ..surface.neighbours import lattice_near, survey_spacing

_NODE_SPACING_M = 0.05
_MAX_NODES = 150_000
_PLACES_A_BATCH = 2048


def interpolate(
    xy: np.ndarray, values: np.ndarray, neighbours: np.ndarray, floor: FloorGrid | None
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes `(N, 2)` on a 5 cm lattice, or a coarser one in a large map, and the values `(N, n)` there.

    Each node takes a Gaussian-process spline through the `neighbours` of the place nearest to it. Unlike
    a polynomial one, that stays well posed along a line and at repeated places.
    """
    spacing = survey_spacing(xy)
    step = max(min(_NODE_SPACING_M, spacing / 2), min(spacing, 3) * np.sqrt(len(xy) / _MAX_NODES))
    nodes, places = lattice_near(xy, step, 0.8 * spacing, floor)

    def matern(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(a - b, axis=-1) / (2 * spacing)
        return (1 + distance) * np.exp(-distance)

    around, means = xy[neighbours], values[neighbours].mean(axis=1)
    gram = matern(around[:, :, None], around[:, None]) + 1e-3 * np.eye(neighbours.shape[1])
    weights = np.linalg.solve(gram, values[neighbours] - means[:, None])
    result = np.empty((len(nodes), values.shape[1]), values.dtype)
    for start in range(0, len(nodes), _PLACES_A_BATCH):
        part = slice(start, start + _PLACES_A_BATCH)
        own = places[part]
        result[part] = means[own] + np.einsum(
            "nk,nkc->nc", matern(nodes[part, None], around[own]), weights[own]
        )
    return nodes, result
