"""A ring of level sectors around the robot, each reading the nearest thing that the robot could hit.

Sectors are searched whole, not sampled by rays, so a thin chair leg is never missed.
"""

import math

import numpy as np

from spinspace.jit import helper, inner, kernel

from .outline import MAX_LENGTH_M
from .specs import FAR_M, MAX_RANGE_M, PERSON_RADIUS_M, SECTORS

# Sector k lies clockwise of edge k, which is the order of a panorama's columns.
_EDGES = math.pi - math.tau * np.arange(SECTORS + 1) / SECTORS
_EDGE_X, _EDGE_Y = np.cos(_EDGES), np.sin(_EDGES)


@kernel
def read_ranges(
    segments: np.ndarray, people: np.ndarray, x: float, y: float, yaw: float, out: np.ndarray
) -> None:
    """Write metres from `(x, y)` to the floor's outline and to people `(n, 2)` into `out`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    reach = MAX_RANGE_M + MAX_LENGTH_M
    for k in range(SECTORS):
        out[k] = MAX_RANGE_M**2
    for i in range(_first_past(segments, x - reach), _first_past(segments, x + reach)):
        ax, ay, bx, by = segments[i, 2] - x, segments[i, 3] - y, segments[i, 0] - x, segments[i, 1] - y
        if ax * by < ay * bx and ax * ax + ay * ay < reach * reach:  # It faces us, and runs clockwise.
            _see_segment(
                cos * ax + sin * ay, cos * ay - sin * ax, cos * bx + sin * by, cos * by - sin * bx, out
            )
    for k in range(SECTORS):
        out[k] = math.sqrt(out[k])
    for i in range(len(people)):
        dx, dy = people[i, 0] - x, people[i, 1] - y
        _see_person(cos * dx + sin * dy, cos * dy - sin * dx, out)


@kernel
def nearest_person(people: np.ndarray, x: float, y: float) -> float:
    """Metres from `(x, y)` to the nearest of the points `(n, 2)`, or `FAR_M` if there is none."""
    square = FAR_M
    for i in range(len(people)):
        square = min(square, (people[i, 0] - x) ** 2 + (people[i, 1] - y) ** 2)
    return math.sqrt(square)


@inner
def _first_past(segments: np.ndarray, x: float) -> int:
    low, high = 0, len(segments)
    while low < high:
        middle = (low + high) // 2
        if segments[middle, 0] < x:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def _sector(x: float, y: float) -> int:
    """Bisect the edges, which is several times quicker than an arc tangent."""
    k = SECTORS // 2 * (y <= 0)
    half = SECTORS // 4
    while half:
        k += half * (_EDGE_X[k + half] * y <= _EDGE_Y[k + half] * x)
        half //= 2
    return k


@helper
def _see_segment(ax: float, ay: float, bx: float, by: float, squares: np.ndarray) -> None:
    dx, dy = bx - ax, by - ay
    nearest = -(ax * dx + ay * dy) / (dx * dx + dy * dy)
    first = _sector(ax, ay)
    crossings = (_sector(bx, by) - first) % SECTORS
    if crossings > SECTORS // 2:  # Seen edge on, and rounding has swapped its ends.
        return
    enter = 0.0
    for step in range(crossings + 1):
        k = (first + step) % SECTORS
        leave = 1.0
        across = _EDGE_X[k + 1] * dy - _EDGE_Y[k + 1] * dx
        if step < crossings and across != 0:
            leave = min(max((_EDGE_Y[k + 1] * ax - _EDGE_X[k + 1] * ay) / across, enter), 1.0)
        along = min(max(nearest, enter), leave)
        squares[k] = min(squares[k], (ax + along * dx) ** 2 + (ay + along * dy) ** 2)
        enter = leave


@helper
def _see_person(x: float, y: float, ranges: np.ndarray) -> None:
    square = x * x + y * y
    if square > (MAX_RANGE_M + PERSON_RADIUS_M) ** 2:
        return
    middle = _sector(x, y)
    ranges[middle] = min(ranges[middle], max(math.sqrt(square) - PERSON_RADIUS_M, 0.0))
    # In every other sector, the nearest point of their circle lies on the edge that is closer to them.
    for side in (-1, 1):
        for step in range(1, SECTORS // 4 + 1):
            k = (middle + side * step) % SECTORS
            edge = k + (side < 0)
            along = _EDGE_X[edge] * x + _EDGE_Y[edge] * y
            inside = PERSON_RADIUS_M**2 - square + along * along
            if inside < 0:
                break
            ranges[k] = min(ranges[k], max(along - math.sqrt(inside), 0.0))
