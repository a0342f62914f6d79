"""How much a mesh looks like rooms when one axis is taken as vertical. All scores are rough log-odds.

Rooms are about 2 to 3.5 m high, and wider than that. They share one floor level and one ceiling
level, which their widths do not. Walls are vertical. A model may lack its ceiling, but not its
floor. Furniture stands on the floor, and doorways reach down to it but not up to the ceiling.
In a bare scan, the ceiling is the whiter end and the one with recesses, and things lie on the floor.
"""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..floor.columns import cover
from ..floor.raster import shadow
from ..mesh import Mesh
from ..pictures import colors_at
from .facets import Facets

_LINES = 12_000
_CELL = 0.1


class Standing:
    """A mesh with the axis in question along z, in the file's unit. Which end is up is still open."""

    def __init__(self, facets: Facets, sample: Facets) -> None:
        self.sample = sample
        self.low, self.high = sample.built_bounds()
        self.hits, self.step, self.shape = facets.pierced(self.low, self.high, _LINES)
        self.is_flat = facets.is_flat[self.hits.face]
        self.bottom, self.top, self.sameness = self._commonest_gap()
        self.height = self.top - self.bottom

    def _commonest_gap(self) -> tuple[float, float, float]:
        """The two ends of the commonest stretch of free height, and the share of such stretches."""
        cell, z = self.hits.cell, self.hits.z
        if not len(z):
            return self.low[2], self.high[2], 1.0
        inner = cell[1:] == cell[:-1]
        first, last = z[np.append(True, ~inner)], z[np.append(~inner, True)]
        # A stretch that is open at one end stops where the walls do, and counts for less.
        starts = np.concatenate([z[:-1][inner], last, np.full(len(first), self.low[2])])
        ends = np.concatenate([z[1:][inner], np.full(len(last), self.high[2]), first])
        lengths = np.maximum(ends - starts, 0)
        weights = lengths * np.where(np.arange(len(starts)) < inner.sum(), 1, 0.4)
        if not weights.sum() > 0:
            return self.low[2], self.high[2], 1.0
        tried = np.searchsorted(np.cumsum(weights), np.linspace(0.01, 0.99, 60) * weights.sum())

        def like(i: int) -> np.ndarray:
            return np.maximum(np.abs(starts - starts[i]), np.abs(ends - ends[i])) < 0.05 * lengths[i]

        common = like(max(tried, key=lambda i: weights @ like(i)))
        bottom, top = float(np.median(starts[common])), float(np.median(ends[common]))
        return bottom, top, float(weights @ (np.abs(lengths / (top - bottom) - 1) < 0.15) / weights.sum())

    def shape_score(self) -> float:
        """Evidence for the axis that needs no unit."""
        slope, areas = np.abs(self.sample.normals[:, 2]), self.sample.areas
        steep = areas[slope < 0.94]
        leaning = (areas @ ((slope > 0.2) & (slope < 0.94))) / max(steep.sum(), 1e-300)
        width = self._narrowest_width()
        tallness = math.log(max(self.height / width, 1e-9))
        narrow = 2.5 * max(tallness - 0.15, 0) + 6 * max(tallness - 0.7, 0)
        slimness = math.log(max((self.high[2] - self.low[2]) / width, 1e-9))
        return 3 * self.sameness - 6 * leaning - narrow - 1.0 * np.clip(slimness, -1.5, 1.5)

    def _narrowest_width(self) -> float:
        some = self.sample.thinned(3000)
        points = some.vertices[some.faces[~some.is_flat].ravel(), :2].clip(self.low[:2], self.high[:2])
        angles = np.linspace(0, np.pi, 36, endpoint=False)
        widths = np.ptp(points @ np.stack([np.cos(angles), np.sin(angles)]), axis=0) if len(points) else [0.0]
        return max(float(np.min(widths)), 1e-3 * float(np.max(self.high - self.low)), 1e-30)

    def size_score(self, scale: float) -> float:
        """Evidence from the rooms' height and the whole span, with `scale` metres to the unit."""
        metres = max(self.height * scale, 1e-9)
        too_low, too_high = math.log(2.15 / metres), math.log(metres / 3.3)
        if abs(self.closure()) > 4:  # With no ceiling, the walls may be as low as an arena's.
            too_low = 0.4 * too_low + max(too_low - 2.2, 0)
        span = max(float((self.high - self.low)[:2].max()) * scale, 1e-9)
        odd_span = max(math.log(span / 150) if scale > 1 else 0, math.log(1.5 / span), 0)
        # However low, it may still be a floor with no walls.
        return -min(6 * max(too_low, 0), 9) - 3 * max(too_high, 0) - 4 * max(too_high - 1.8, 0) - 4 * odd_span

    def closure(self) -> float:
        """Evidence that +z is up and not -z, from one end of the rooms being open or not flat."""
        z, reach = self.hits.z, 0.4 * self.height
        under, over = (
            len(np.unique(self.hits.cell[self.is_flat & (np.abs(z - end) < reach)])) + 0.01 * _LINES
            for end in (self.bottom, self.top)
        )
        ratio = math.log(under / over)
        return math.copysign(min(5 * max(abs(ratio) - 0.25, 0), 8), ratio)

    @cached_property
    def is_scan(self) -> bool:
        """Whether the flat surfaces are rough. People draw rooms upright; scanners may start any way up."""
        slope, areas = np.abs(self.sample.normals[:, 2]), self.sample.areas
        return bool(areas[slope > 1 - 1e-6].sum() < 0.3 * areas[self.sample.is_flat].sum())

    def finish(self, mesh: Mesh) -> float:
        """Weak evidence that +z is up, from the colour and the relief of the two ends of a scan."""
        ends = [np.abs(self.hits.z - end) < 0.1 * self.height for end in (self.bottom, self.top)]
        if not self.is_scan or min(near.sum() for near in ends) < 100:
            return 0.0
        # Whiteness is the weakest channel. Its mean goes with the paint, and its peak with the lamps.
        whites = (colors_at(mesh, self.hits.face[near], self.hits.weights[near]).min(axis=1) for near in ends)
        under, over = (white.mean() + np.quantile(white, 0.98) + 10 for white in whites)
        depths = np.full((2, self.shape[0] * self.shape[1]), np.nan)
        for depth, near, end, sign in zip(depths, ends, (self.bottom, self.top), (1, -1), strict=True):
            np.fmax.at(depth, self.hits.cell[near], sign * (self.hits.z[near] - end) / self.height)
        reach = max(1, min(round(0.12 * self.height / self.step), 8))
        inner = ndimage.minimum_filter(
            ~np.isnan(depths).any(axis=0).reshape(self.shape), 2 * reach + 1, mode="constant"
        )
        depths = np.nan_to_num(depths).reshape(2, *self.shape)
        relief = (depths - ndimage.median_filter(depths, (1, 2 * reach + 1, 2 * reach + 1)))[:, inner]
        bumps, pits = ((sign * relief > 0.005).sum(axis=1) + 2 + 1e-4 * inner.sum() for sign in (1, -1))
        cues = (4 * math.log(over / under), math.log(bumps[0] / bumps[1]), math.log(pits[1] / pits[0]))
        return float(np.clip(cues, -1.2, 1.2).sum())

    def tables(self, scale: float, sign: int) -> float:
        """Evidence from whether the flat tops low in the rooms are as high as seats and tables."""
        above = sign * (self.hits.z[self.is_flat] - (self.bottom if sign > 0 else self.top))
        metres = above[(above > 0.04 * self.height) & (above < 0.42 * self.height)] * scale
        if not len(metres):
            return 0.0
        share = len(metres) / len(np.unique(self.hits.cell))
        # The crumpled walls of a scan give a few flat spots at any height.
        weight = min(max(share - 0.02 * self.is_scan, 0) / 0.03, 1)
        return 3 * weight * (float(np.mean((metres > 0.38) & (metres < 1.0))) - 0.6)

    def contents(self, scale: float) -> tuple[float, int, int]:
        """Evidence from furniture that +z is up, and how many doorways there are if +z is, and if -z is."""
        if not 1.9 < self.height * scale < 20:
            return 0.0, 0, 0
        margin = 0.5 / scale
        step, shape = cover(self.low[:2] - margin, self.high[:2] + margin, 400_000, _CELL / scale)
        points = (self.sample.vertices - np.append(self.low[:2] - margin, 0)) / (step, step, 1)
        heights = points[self.sample.faces.T, 2]
        lowest, highest = heights.min(axis=0), heights.max(axis=0)

        def occupied(end: float, sign: int, near: float, far: float) -> np.ndarray:
            low, high = sorted((end + sign * near / scale, end + sign * far / scale))
            return (
                shadow(points, self.sample.faces[(highest >= low) & (lowest <= high)], low, high, shape)[
                    ..., 0
                ]
                > 0
            )

        ends = ((self.bottom, 1), (self.top, -1))
        reach = min(1.1, 0.45 * self.height * scale)
        near_bottom, near_top = (occupied(end, sign, 0.35, reach) for end, sign in ends)
        floor, ceiling = (occupied(end, sign, -0.15, 0.15) for end, sign in ends)
        if max(floor.mean(), ceiling.mean()) < 0.15:  # Walls alone, as made for a simulator's ground.
            floor = ceiling = np.ones(shape, bool)
        # In a closed room, what has no floor or ceiling opposite it is outside, as if seen through glass.
        is_closed = 0.6 * floor.sum() < ceiling.sum() < floor.sum() / 0.6
        standing, hanging = (
            _furniture(here, there, opposite if is_closed else True, step * scale)
            for here, there, opposite in ((near_bottom, near_top, ceiling), (near_top, near_bottom, floor))
        )
        noise = 0.15 + 0.002 * _LINES * (self.step * scale) ** 2
        lintel = (1.9, min(2.7, self.height * scale - 0.1))
        doors = [0, 0]
        for i, ((end, sign), ground) in enumerate(zip(ends, (floor, ceiling), strict=True)):
            if lintel[1] > lintel[0]:
                doors[i] = _doorways(
                    occupied(end, sign, *lintel), occupied(end, sign, 0.2, 1.75), ground, step * scale
                )
        return (
            float(np.clip(2.5 * math.log((standing + noise) / (hanging + noise)), -7, 7)),
            doors[0],
            doors[1],
        )


def _furniture(here: np.ndarray, at_other_end: np.ndarray, inside: np.ndarray | bool, cell: float) -> float:
    """The area of things near one end of the rooms that could be furniture.

    Beams, ducts and lamps are too narrow for that, and a lowered ceiling has little edge that is not wall.
    """
    width = 2 * round(0.2 / cell) + 1
    things = ndimage.maximum_filter(ndimage.minimum_filter(here & ~at_other_end, width), width) & inside
    free_edge = things & ndimage.binary_dilation(~here & ~at_other_end)
    return min(np.count_nonzero(things) * cell**2, 0.8 * np.count_nonzero(free_edge) * cell)


def _doorways(overhead: np.ndarray, in_the_way: np.ndarray, floor: np.ndarray, cell: float) -> int:
    """How many narrow lintels, as long as a door is wide, bridge two walls over a way from floor to floor."""
    walls = overhead & in_the_way
    is_passable = ndimage.uniform_filter((floor & ~in_the_way) * 1.0, int(0.5 / cell) * 2 + 1) > 0.7
    spans, _ = ndimage.label(overhead & ~in_the_way, np.ones((3, 3)))
    count = 0
    for number, (rows, columns) in enumerate(ndimage.find_objects(spans)[:3000], 1):
        length = math.hypot(rows.stop - rows.start, columns.stop - columns.start) * cell
        if not 0.55 < length < 2.2:
            continue
        around = np.s_[max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1]
        span = spans[around] == number
        jambs = ndimage.binary_dilation(span, np.ones((3, 3))) & walls[around]
        # The outline of a cupboard also meets the wall twice, but it has that wall behind it.
        middle = tuple(np.argwhere(span).mean(axis=0).round().astype(int))
        is_lintel = span[middle] and is_passable[around][middle] and span.sum() * cell**2 < 0.4 * length
        if is_lintel and ndimage.label(jambs, np.ones((3, 3)))[1] == 2:
            count += 1
    return count
