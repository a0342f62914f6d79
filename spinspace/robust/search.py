"""The global search: every node of the surface, at every spin, against the query, in an eigenspace.

Each column of a small panorama is described by its edges and colours, whitened and cut to unit
length. So a covered column adds only bounded noise to a score, and brightness does not matter.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..eigenspace import Eigenspace
from ..floor import FloorGrid
from ..jit import f32, inner, kernel, on_all_cores
from ..prior import Prior
from ..surface.layers import Layers
from ..surface.neighbours import lattice_near
from ..surface.synthesis import synthesize
from ..surface.views import Views
from ..surface.warp import SIDE
from .columns import COLUMN_LENGTH, ColumnCode, shrunk

COMPONENTS = 400
_NODE_SPACING_M = 0.2
_LEAST_REACH_M = 0.45  # A grid survey misses narrow passages.
_LEARNING_NODES = 1500
_LANES = 64  # nodes scored side by side
_NODES_A_JOB = 8 * _LANES
_UNIT = 127  # what 1 is in a byte
_COEFFICIENT_UNIT = 400


@dataclass(frozen=True, eq=False)
class Index:
    """The surface, sampled on a lattice of nodes that all face along +x."""

    code: ColumnCode
    space: Eigenspace
    xy: np.ndarray  # (N, 2)
    places: np.ndarray  # (N,) the surveyed place nearest each node
    columns: np.ndarray  # (N, columns, COLUMN_LENGTH) int8
    coefficients: np.ndarray  # (N / _LANES, components, 2, _LANES) int8: weighted, and of unit length

    @classmethod
    def build(cls, views: Views, floor: FloorGrid | None, in_colour: bool) -> Self:
        xy, places = lattice_near(
            views.poses[:, :2], _NODE_SPACING_M, max(0.9 * views.spacing, _LEAST_REACH_M), floor
        )
        poses = np.column_stack([xy, np.zeros(len(xy))])
        sample = np.linspace(0, len(xy) - 1, min(len(xy), _LEARNING_NODES)).astype(int)
        examples = synthesize(views, poses[sample], places[sample], SIDE)
        code = ColumnCode.fit(examples, in_colour)
        space = Eigenspace.fit(code.describe(examples).swapaxes(1, 2), COMPONENTS)
        blocks = math.ceil(len(xy) / _LANES)
        columns = np.empty((len(xy), examples.shape[2], COLUMN_LENGTH), np.int8)
        index = cls(code, space, xy, places, columns, np.zeros((blocks, len(space), 2, _LANES), np.int8))

        def fill(start: int) -> None:
            part = slice(start, start + _NODES_A_JOB)
            described = code.describe(synthesize(views, poses[part], places[part], SIDE))
            columns[part] = np.rint(described * _UNIT)
            whole = np.clip(np.rint(index._weighted(described) * _COEFFICIENT_UNIT), -127, 127)
            block, lane = np.divmod(np.arange(start, start + len(whole)), _LANES)
            index.coefficients[block, :, :, lane] = whole

        on_all_cores(fill, range(0, len(xy), _NODES_A_JOB))
        return index

    def search(
        self, layers: Layers, count: int, prior: Prior | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to `count` distinct poses `(n, 3)`, best first, with their places and scores."""
        described = self.code.describe(shrunk(layers)[None])
        width = described.shape[1]
        scores, spins = _scan(self.coefficients, self.space.frequencies, self._weighted(described)[0], width)
        scores, spins = scores[: 2 * len(self.xy)], spins[: 2 * len(self.xy)]
        entries = np.arange(len(scores))
        if prior is not None:
            entries = prior.admits(np.column_stack([self.xy.repeat(2, axis=0), spins * (math.tau / width)]))
        shortlist = 300 + int(8 * math.sqrt(len(entries)))
        if shortlist < len(entries):
            entries = entries[np.argpartition(scores[entries], -shortlist)[-shortlist:]]
        robust = _rescore(self.columns, described[0], entries // 2, spins[entries])
        order = np.argsort(-robust)
        nodes, spins = entries[order] // 2, spins[entries[order]]
        poses = np.column_stack([self.xy[nodes], spins * (math.tau / width)])
        kept = _distinct(poses, count)
        return poses[kept], self.places[nodes[kept]], robust[order[kept]]

    def _weighted(self, described: np.ndarray) -> np.ndarray:
        """Coefficients `(n, components, 2)` of unit length, with the weak components given more say."""
        coefficients = self.space.project(described.swapaxes(1, 2)) * (self.space.eigenvalues + 1e-3) ** -0.25
        coefficients /= np.linalg.norm(coefficients, axis=1, keepdims=True) + 1e-9
        return (
            np.ascontiguousarray(coefficients, np.complex64).view(np.float32).reshape(len(described), -1, 2)
        )


@kernel
def _scan(
    nodes: np.ndarray, frequencies: np.ndarray, query: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best score and spin in each half of the circle, `(2 N,)`: a corridor fits both ways.

    A spin multiplies a coefficient by `exp(-i k angle)`. So the products are summed for each
    frequency k, and the score at every spin is a short Fourier series in those sums.
    """
    half = width // 2
    waves = np.empty((width, 2), np.float32)
    for step in range(width):
        waves[step, 0], waves[step, 1] = math.cos(math.tau * step / width), math.sin(math.tau * step / width)
    scores = np.empty((len(nodes) * _LANES, 2), np.float32)
    spins = np.empty((len(nodes) * _LANES, 2), np.int32)
    sums, series = np.empty((half + 1, 2 * _LANES), np.float32), np.empty((2, _LANES), np.float32)
    best, best_spin = np.empty((2, _LANES), np.float32), np.empty((2, _LANES), np.int32)
    for block in range(len(nodes)):
        sums[:] = 0
        for component in range(len(query)):
            _add_products(
                nodes[block, component],
                query[component, 0],
                query[component, 1],
                sums[frequencies[component]],
            )
        best[:] = -1e9
        for spin in range(half):
            # Half a turn further, the even frequencies are the same and the odd ones change sign.
            series[:] = 0
            phase = 0
            for k in range(half + 1):
                _add_wave(sums[k], waves[phase, 0], waves[phase, 1], series[k & 1])
                phase += spin - (width if phase + spin >= width else 0)
            _keep_best(series, f32(1), spin, best[0], best_spin[0])
            _keep_best(series, f32(-1), spin + half, best[1], best_spin[1])
        for lane in range(_LANES):
            for side in range(2):
                scores[block * _LANES + lane, side] = best[side, lane]
                spins[block * _LANES + lane, side] = best_spin[side, lane]
    return scores.reshape(-1), spins.reshape(-1)


@inner
def _add_products(nodes: np.ndarray, real: float, imaginary: float, sums: np.ndarray) -> None:
    """Add each node's coefficient times the conjugate of the query's: real parts, then imaginary."""
    for lane in range(nodes.shape[1]):
        a, b = f32(nodes[0, lane]), f32(nodes[1, lane])
        sums[lane] += a * real + b * imaginary
        sums[_LANES + lane] += b * real - a * imaginary


@inner
def _add_wave(sums: np.ndarray, cos: float, sin: float, series: np.ndarray) -> None:
    for lane in range(len(series)):
        series[lane] += sums[lane] * cos + sums[_LANES + lane] * sin


@inner
def _keep_best(series: np.ndarray, sign: float, spin: int, best: np.ndarray, best_spin: np.ndarray) -> None:
    for lane in range(len(best)):
        score = series[0, lane] + sign * series[1, lane]
        best_spin[lane] = spin if score > best[lane] else best_spin[lane]
        best[lane] = max(score, best[lane])


@kernel
def _rescore(columns: np.ndarray, query: np.ndarray, nodes: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """The sum of the columns' likenesses, cubed: a few that match well outweigh many that half match."""
    width = len(query)
    scores = np.zeros(len(nodes), np.float32)
    for n in range(len(nodes)):
        for column in range(width):
            seen = column + spins[n] - (width if column + spins[n] >= width else 0)
            stored, given = columns[nodes[n], column], query[seen]
            likeness = f32(0)
            for i in range(len(given)):
                likeness += f32(stored[i]) * given[i]
            scores[n] += max(likeness * f32(1 / _UNIT), f32(0)) ** 3
    return scores


@kernel
def _distinct(poses: np.ndarray, count: int) -> np.ndarray:
    """The first `count` poses that are not so near an earlier one that fitting would merge them."""
    kept, found = np.empty(count, np.int64), 0
    for n in range(len(poses)):
        fresh = found < count
        for other in kept[:found]:
            apart = (poses[n, 0] - poses[other, 0]) ** 2 + (poses[n, 1] - poses[other, 1]) ** 2
            turned = abs(poses[n, 2] - poses[other, 2])
            fresh = fresh and (apart > 0.3**2 or 0.25 < turned < math.tau - 0.25)
        if fresh:
            kept[found] = n
            found += 1
    return kept[:found]
