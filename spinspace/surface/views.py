"""The surveyed views as the kernels take them, and which of them speak for a position."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, inner

NEIGHBOURS = 12


class Level(NamedTuple):
    """Every place's view at one size."""

    patches: np.ndarray  # (P, 16, patches) uint8 brightness
    planes: np.ndarray  # (P, 4, patches) uint8
    grid: np.ndarray  # (5, patches)
    width: int


class Views(NamedTuple):
    poses: np.ndarray  # (P, 3)
    fine: Level
    coarse: Level
    colour: np.ndarray  # (P, h / 2, w / 2, 2) uint8
    neighbours: np.ndarray  # (P, NEIGHBOURS) int32: nearby places on the same side of every wall
    spacing: float


@inner
def _distance(views: Views, place: int, x: float, y: float) -> float:
    return math.sqrt((views.poses[place, 0] - x) ** 2 + (views.poses[place, 1] - y) ** 2)


@inner
def _nearest_view(views: Views, start: int, x: float, y: float) -> int:
    """Walk from neighbour to neighbour towards a position. That costs the same in a map of any size."""
    place, distance = start, _distance(views, start, x, y)
    previous = -1
    while place != previous:
        previous = place
        for other in views.neighbours[previous]:
            if _distance(views, other, x, y) < distance:
                place, distance = int(other), _distance(views, other, x, y)
    if distance > 1.5 * views.spacing:
        # The walk is stuck, so look everywhere; but a view behind a wall may be just a little nearer.
        distance *= 0.6
        for other in range(len(views.poses)):
            if _distance(views, other, x, y) < distance:
                place, distance = other, _distance(views, other, x, y)
    return place


@helper
def views_around(views: Views, start: int, pose: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` places: the nearest, then ones that balance those before, so that errors cancel."""
    x, y = pose[0], pose[1]
    chosen = np.empty(count, np.int64)
    chosen[0] = _nearest_view(views, start, x, y)
    lean_x = lean_y = 0.0
    for found in range(1, count):
        lean_x += views.poses[chosen[found - 1], 0] - x
        lean_y += views.poses[chosen[found - 1], 1] - y
        chosen[found], least = -1, 1e9
        for other in views.neighbours[chosen[0]]:
            cost = _distance(views, other, x, y) + 0.5 * _distance(views, other, x - lean_x, y - lean_y)
            for earlier in range(found):
                cost = 1e9 if chosen[earlier] == other else cost
            if cost < least:
                chosen[found], least = other, cost
        if chosen[found] < 0:
            return chosen[:found]
    return chosen
