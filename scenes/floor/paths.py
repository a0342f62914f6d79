"""Shortest paths over a grid, at any angle, by the fast marching method (Sethian, 1996)."""

import math
from typing import Any

import numpy as np

from spinspace.errors import InputError
from spinspace.floor import FloorGrid
from spinspace.jit import compiled
from spinspace.pose import finite_array

_BUCKETS = 4  # The front waits in buckets half a cell of distance wide, which spares a heap.
MAX_COST = 1000
_UNSEEN = np.float32(1e30)


@compiled(inline="always")
def _upwind(settled: np.ndarray, cell: int, stride: int) -> tuple[float, float]:
    """Along one axis, the slope at `cell` is `weight * (distance - base)`, to second order if possible."""
    if settled[cell + stride] < settled[cell - stride]:
        stride = -stride
    near = settled[cell - stride]
    if near < _UNSEEN and settled[cell - 2 * stride] <= near:
        return (4.0 * near - settled[cell - 2 * stride]) / 3.0, 1.5
    return near + 0.0, 1.0


@compiled(inline="always")
def _enqueue(front: np.ndarray, state: np.ndarray, cell: int, distance: float, level: int) -> None:
    bucket = min(max(int(2 * distance), level), level + _BUCKETS - 1) % _BUCKETS
    front[bucket, state[bucket]] = cell
    state[bucket] += 1


@compiled()
def _march(
    cost: np.ndarray, width: int, distances: np.ndarray, front: np.ndarray, state: np.ndarray, target: int
) -> None:
    """Move the front on until it is well past `target`. `state` is each bucket's size, then the level."""
    settled, trial = distances[0], distances[1]
    level = state[_BUCKETS]
    while state[0] + state[1] + state[2] + state[3] > 0 and level < 2.0 * settled[target] + 8:
        bucket, taken = level % _BUCKETS, 0
        while taken < state[bucket]:
            cell = front[bucket, taken]
            taken += 1
            if settled[cell] < _UNSEEN:
                continue
            if 2 * trial[cell] >= level + 1:  # A costly cell, due later than the buckets reach.
                _enqueue(front, state, cell, trial[cell], level)
                continue
            settled[cell] = trial[cell]
            for step in (-1, 1, -width, width):
                other = cell + step
                if cost[other] == 0 or settled[other] < _UNSEEN:
                    continue
                a, p = _upwind(settled, other, 1)
                b, q = _upwind(settled, other, width)
                value = min(a + cost[other] / p, b + cost[other] / q)
                if value > max(a, b):
                    p, q = p * p, q * q
                    root = math.sqrt(max((p + q) * cost[other] ** 2 - p * q * (a - b) ** 2, 0.0))
                    value = (p * a + q * b + root) / (p + q)
                if value < trial[other]:
                    trial[other] = value
                    _enqueue(front, state, other, trial[other], level)
        state[bucket] = 0
        level += 1
    state[_BUCKETS] = level


@compiled()
def _nearest_free(free: np.ndarray, width: int, x: float, y: float) -> int:
    """The free cell under a point, or else the nearest one; -1 if there is none."""
    height = len(free) // width
    column, row = int(min(max(x, 0.0), width - 1.0)), int(min(max(y, 0.0), height - 1.0))
    best, least, ring = -1, math.inf, 0
    while ring < max(width, height) and (ring - 0.5) ** 2 < least:
        for r in range(max(row - ring, 0), min(row + ring + 1, height)):
            for c in range(column - ring, column + ring + 1, 1 if abs(r - row) == ring else 2 * ring):
                gap = (c + 0.5 - x) ** 2 + (r + 0.5 - y) ** 2
                if 0 <= c < width and free[r * width + c] and gap < least:
                    best, least = r * width + c, gap
        if ring == 0 and best >= 0:
            break
        ring += 1
    return best


@compiled()
def _distance_at(settled: np.ndarray, width: int, cell: int, x: float, y: float) -> float:
    """Bilinear between the centres of cells, and the way to `cell` added where the point is off the floor."""
    column, row = cell % width, cell // width
    dx, dy = x - column - 0.5, y - row - 0.5
    here = settled[cell]
    if max(abs(dx), abs(dy)) > 0.5:
        return here + math.hypot(dx, dy)
    across, along = (1 if dx > 0 else -1), (width if dy > 0 else -width)
    a, b, c = settled[cell + across], settled[cell + along], settled[cell + across + along]
    a, b = (a if a < _UNSEEN else here), (b if b < _UNSEEN else here)
    twist = c - a - b + here if abs(c - here) < 2 else 0.0
    return here + abs(dx) * (a - here) + abs(dy) * (b - here) + abs(dx * dy) * twist


@compiled()
def _in_sight(free: np.ndarray, width: int, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether every cell that the line enters is free; through a corner, both cells beside it too."""
    column, row = int(x), int(y)
    dx, dy = abs(to_x - x), abs(to_y - y)
    across, along = (1 if to_x > x else -1), (width if to_y > y else -width)
    lead = (column + 1 - x if to_x > x else x - column) * dy - (row + 1 - y if to_y > y else y - row) * dx
    cell, columns, rows = row * width + column, abs(int(to_x) - column), abs(int(to_y) - row)
    while columns + rows > 0:
        if abs(lead) < 1e-6 and not (free[cell + across] and free[cell + along]):
            return False
        if rows == 0 or (columns > 0 and lead < 0):
            cell, lead, columns = cell + across, lead + dy, columns - 1
        else:
            cell, lead, rows = cell + along, lead - dx, rows - 1
        if not free[cell]:
            return False
    return True


@compiled()
def _downhill(settled: np.ndarray, width: int, cell: int) -> int:
    """The neighbour towards which the distance falls fastest, without cutting a corner."""
    best, steepest = cell, 0.0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if max(settled[cell + dx], settled[cell + dy * width]) < _UNSEEN:
                slope = (settled[cell] - settled[cell + dy * width + dx]) * (0.7071 if dx and dy else 1.0)
                if slope > steepest:
                    best, steepest = cell + dy * width + dx, slope
    return best


@compiled()
def _next_corner(
    free: np.ndarray, settled: np.ndarray, width: int, cell: int, x: float, y: float, reach: float
) -> int:
    """The last cell, on the way down from `cell`, that is in sight of `(x, y)` and within `reach`."""
    last = _downhill(settled, width, cell)
    if not _in_sight(free, width, x, y, last % width + 0.5, last // width + 0.5):
        return last if x % 1 == 0.5 and y % 1 == 0.5 else cell
    while True:
        ahead = _downhill(settled, width, last)
        to_x, to_y = ahead % width + 0.5, ahead // width + 0.5
        if ahead == last or math.hypot(to_x - x, to_y - y) > reach:
            return last
        if not _in_sight(free, width, x, y, to_x, to_y):
            return last
        last = ahead


class DistanceField:
    """The shortest way from any point to one goal, over the free cells of a grid.

    It spreads from the goal only as far as it is asked about. A point off the free cells, the goal
    included, is joined to the nearest one by a straight line. `cost`, on the same grid and from 1 to
    `MAX_COST`, makes a metre over each cell count for that many.
    """

    def __init__(self, grid: FloorGrid, goal: Any, cost: np.ndarray | None = None) -> None:
        self.grid = grid
        self.goal = finite_array("the goal", goal, (2,))
        # The kernels look at a cell's neighbours unchecked, so the free cells get a blocked border.
        rows, columns = grid.free.shape
        free = np.zeros((rows + 2, columns + 2), bool)
        free[1:-1, 1:-1] = grid.free
        self._free, self._width = free.ravel(), columns + 2
        self._cost, self._plain = self._free.astype(np.float32), self._free
        if cost is not None:
            if np.shape(cost) != grid.free.shape or not np.all(cost[grid.free] >= 1):
                raise InputError(f"the cost must have shape {grid.free.shape} and be at least 1")
            self._cost[self._free] = np.minimum(cost[grid.free], MAX_COST)
            self._plain = self._cost == 1  # A straight line is the best way only over these.
        self._origin = (grid.origin[0] - grid.resolution, grid.origin[1] - grid.resolution)
        self._goal = self._in_cells(self.goal)
        self._end = _nearest_free(self._free, self._width, *self._goal)
        if self._end < 0:
            raise InputError("the grid has no free cell")
        self._distances = np.full((2, free.size), _UNSEEN)
        self._settled = self._distances[0]
        self._front = np.empty((_BUCKETS, 4 * np.count_nonzero(free)), np.int32)
        self._state = np.array([1] + [0] * _BUCKETS)
        self._front[0, 0], self._distances[1, self._end] = self._end, 0
        self._goal_is_free = self._is_over(self._end, *self._goal)
        self._last_leg = 0.0 if self._goal_is_free else math.dist(self._goal, self._centre(self._end))

    @property
    def metres(self) -> np.ndarray:
        """The distance from the centre of every cell of the grid; `inf` where there is no way."""
        _march(self._cost, self._width, self._distances, self._front, self._state, 0)
        cells = self._settled.reshape(-1, self._width)[1:-1, 1:-1]
        return np.where(cells < _UNSEEN, (cells + self._last_leg) * self.grid.resolution, np.inf)

    def distance(self, xy: Any) -> float:
        """Metres to the goal from one point, or `inf` where there is no way."""
        x, y = self._in_cells(xy)
        cell = self._reach(x, y)
        if cell < 0:
            return math.inf
        if self._sees_goal(cell, x, y):
            return math.hypot(x - self._goal[0], y - self._goal[1]) * self.grid.resolution
        return (_distance_at(self._settled, self._width, cell, x, y) + self._last_leg) * self.grid.resolution

    def waypoint(self, xy: Any, reach: float = 1.0) -> np.ndarray:
        """Where to head from one point: the path's next corner, or its point about `reach` metres on."""
        x, y = self._in_cells(xy)
        cell = self._require_reach(x, y)
        reach /= self.grid.resolution
        if not self._is_over(cell, x, y):
            x, y = self._centre(cell)
        if self._sees_goal(cell, x, y):
            share = reach / max(math.dist((x, y), self._goal), reach)
            return self._in_metres((x + share * (self._goal[0] - x), y + share * (self._goal[1] - y)))
        corner = _next_corner(self._plain, self._settled, self._width, cell, x, y, reach)
        return self.goal.copy() if corner == cell == self._end else self._in_metres(self._centre(corner))

    def path(self, start: Any) -> np.ndarray:
        """The corners `(K, 2)` of the shortest path, from `start` to the goal, both included."""
        start = finite_array("the start", start, (2,))
        x, y = self._in_cells(start)
        cell = self._require_reach(x, y)
        corners = []
        if not self._is_over(cell, x, y):
            x, y = self._centre(cell)
            corners.append((x, y))
        while not self._sees_goal(cell, x, y):
            cell = _next_corner(self._plain, self._settled, self._width, cell, x, y, math.inf)
            if (x, y) == self._centre(cell):
                break
            x, y = self._centre(cell)
            corners.append((x, y))
        return np.array([start, *map(self._in_metres, corners), self.goal])

    def _in_cells(self, xy: Any) -> tuple[float, float]:
        x, y, size = float(xy[0]), float(xy[1]), self.grid.resolution
        if not abs(x) + abs(y) < 1e12:
            raise InputError(f"a point must be finite and near the floor, not ({x}, {y})")
        return (x - self._origin[0]) / size, (y - self._origin[1]) / size

    def _in_metres(self, point: tuple[float, float]) -> np.ndarray:
        size = self.grid.resolution
        return np.array((self._origin[0] + point[0] * size, self._origin[1] + point[1] * size))

    def _centre(self, cell: int) -> tuple[float, float]:
        return cell % self._width + 0.5, cell // self._width + 0.5

    def _is_over(self, cell: int, x: float, y: float) -> bool:
        return divmod(cell, self._width) == (y // 1, x // 1)

    def _sees_goal(self, cell: int, x: float, y: float) -> bool:
        return (
            self._goal_is_free
            and self._plain[cell]
            and self._is_over(cell, x, y)
            and _in_sight(self._plain, self._width, x, y, *self._goal)
        )

    def _reach(self, x: float, y: float) -> int:
        """The free cell for a point, with the field spread past it; -1 if it is cut off from the goal."""
        cell = _nearest_free(self._free, self._width, x, y)
        _march(self._cost, self._width, self._distances, self._front, self._state, cell)
        return cell if self._settled[cell] < _UNSEEN else -1

    def _require_reach(self, x: float, y: float) -> int:
        if (cell := self._reach(x, y)) < 0:
            raise InputError(f"no path leads from {self._in_metres((x, y)).round(2)} to {self.goal.round(2)}")
        return cell
