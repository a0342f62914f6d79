"""The global search: every node of the surface, at every spin, against the query, in an eigenspace.

Each column of a small panorama is described by its edges and colours, whitened and cut to unit
length. So a covered column adds only bounded noise to a score, and brightness does not matter.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..eigenspace import Eigenspace
from ..floor import FloorGrid
from ..jit import f32, helper, inner, kernel, on_all_cores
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
_BINS = 1024
_UNIT = 127  # what 1 is in a byte
_COEFFICIENT_UNIT = 400


@dataclass(frozen=True, eq=False)
class Index:
    """The surface, sampled on a lattice of nodes that all face along +x."""

    code: ColumnCode
    space: Eigenspace
    xy: np.ndarray  # (N, 2)
    places: np.ndarray  # (N,) the surveyed place nearest each node
    columns: np.ndarray  # (N, COLUMN_LENGTH, columns) int8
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
        space = Eigenspace.fit(code.describe(examples), COMPONENTS)
        blocks = math.ceil(len(xy) / _LANES)
        columns = np.empty((len(xy), COLUMN_LENGTH, examples.shape[2]), np.int8)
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
        width = described.shape[2]
        scores, spins = _scan(self.coefficients, self.space.frequencies, self._weighted(described)[0], width)
        scores, spins = scores[: 2 * len(self.xy)], spins[: 2 * len(self.xy)]
        entries = self._all_entries
        if prior is not None:
            entries = prior.admits(np.column_stack([self.xy.repeat(2, axis=0), spins * (math.tau / width)]))
        poses, nodes, robust = _best(self.columns, self.xy, described[0], scores, spins, entries, count)
        return poses, self.places[nodes], robust

    @cached_property
    def _all_entries(self) -> np.ndarray:
        return np.arange(2 * len(self.xy))

    def _weighted(self, described: np.ndarray) -> np.ndarray:
        """Coefficients `(n, components, 2)` of unit length, with the weak components given more say."""
        return _balanced(np.ascontiguousarray(self.space.project(described)), self.space.eigenvalues)


@kernel
def _balanced(coefficients: np.ndarray, eigenvalues: np.ndarray) -> np.ndarray:
    pairs = np.empty((len(coefficients), len(eigenvalues), 2), np.float32)
    for n in range(len(pairs)):
        energy = 1e-18
        for k in range(len(eigenvalues)):
            value = coefficients[n, k] * (1 / math.sqrt(math.sqrt(eigenvalues[k] + 1e-3)))
            pairs[n, k, 0], pairs[n, k, 1] = value.real, value.imag
            energy += value.real**2 + value.imag**2
        for k in range(len(eigenvalues)):
            for part in range(2):
                pairs[n, k, part] *= 1 / math.sqrt(energy)
    return pairs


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
def _best(
    columns: np.ndarray,
    xy: np.ndarray,
    query: np.ndarray,
    scores: np.ndarray,
    spins: np.ndarray,
    entries: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Score the leading entries of a scan again. Return the best distinct poses, their nodes and scores."""
    width = query.shape[1]
    twice_round = np.empty((COLUMN_LENGTH, 2 * width), np.float32)
    for i in range(COLUMN_LENGTH):
        for column in range(width):
            twice_round[i, column] = twice_round[i, width + column] = query[i, column] * f32(1 / _UNIT)
    shortlist = _leading(scores, entries, 300 + int(8 * math.sqrt(len(entries))))
    rows = np.empty((4, len(shortlist)))
    x, y, yaw, robust = rows[0], rows[1], rows[2], rows[3]
    for n, entry in enumerate(shortlist):
        x[n], y[n], yaw[n] = xy[entry // 2, 0], xy[entry // 2, 1], spins[entry] * (math.tau / width)
        robust[n] = _rescore(columns[entry // 2], twice_round, spins[entry])
    poses, nodes, kept = np.empty((count, 3)), np.empty(count, np.int64), np.empty(count)
    for found in range(count):
        best, top = -1, -1.0
        for n in range(len(robust)):
            if robust[n] > top:
                best, top = n, robust[n]
        if best < 0:
            return poses[:found], nodes[:found], kept[:found]
        best_x, best_y, best_yaw = x[best], y[best], yaw[best]
        poses[found, 0], poses[found, 1], poses[found, 2] = best_x, best_y, best_yaw
        nodes[found], kept[found] = shortlist[best] // 2, top
        for n in range(len(robust)):  # Fitting would merge poses this near.
            is_near = (x[n] - best_x) ** 2 + (y[n] - best_y) ** 2 <= 0.3**2
            is_parallel = abs(abs(yaw[n] - best_yaw) - math.pi) >= math.pi - 0.25
            robust[n] = -1 if is_near & is_parallel else robust[n]
    return poses, nodes, kept


@helper
def _leading(scores: np.ndarray, entries: np.ndarray, count: int) -> np.ndarray:
    """The `count` entries that score highest, to a thousandth of the range. A histogram spares sorting."""
    low = high = scores[entries[0]]
    for entry in entries:
        low, high = min(low, scores[entry]), max(high, scores[entry])
    bins, sizes = np.empty(len(entries), np.uint16), np.zeros(_BINS, np.int64)
    for n, entry in enumerate(entries):
        bins[n] = int((high - scores[entry]) * f32((_BINS - 1) / (high - low + 1e-9))) % _BINS
        sizes[bins[n]] += 1
    last, room = 0, count
    while last < _BINS - 1 and sizes[last] < room:
        last, room = last + 1, room - sizes[last]
    chosen, found = np.empty(count, np.int64), 0
    for n, entry in enumerate(entries):
        if bins[n] < last or (bins[n] == last and room > 0):
            chosen[found], found, room = entry, found + 1, room - (bins[n] == last)
    return chosen[:found]


@inner
def _rescore(node: np.ndarray, twice_round: np.ndarray, spin: int) -> float:
    """The sum of the columns' likenesses, cubed: a few that match well outweigh many that half match."""
    score = f32(0)
    for column in range(node.shape[1]):
        likeness = f32(0)
        for i in range(COLUMN_LENGTH):
            likeness += f32(node[i, column]) * twice_round[i, np.uint64(column + spin)]
        likeness = max(likeness, f32(0))
        score += likeness * likeness * likeness
    return score
