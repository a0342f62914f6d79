"""The surveyed views as the kernels take them, and which of them speak for a position."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import inner

NEIGHBOURS = 12


class Level(NamedTuple):
    """Every place's view at one size."""

    patches: np.ndarray  # (P, 16, patches) uint8 brightness
    planes: np.ndarray  # (P, 4, patches) uint8
    grid: np.ndarray  # (5, patches)
    width: int


class Views(NamedTuple):
    poses: np.ndarray  # (P, 3), where yaw is the direction of the image's middle
    fine: Level
    coarse: Level
    colour: np.ndarray  # (P, h / 2, w / 2, 2) uint8
    neighbours: np.ndarray  # (P, NEIGHBOURS) int32: nearby places on the same side of every wall
    spacing: float


@inner
def _distance(views: Views, place: int, x: float, y: float) -> float:
    return math.sqrt((views.poses[place, 0] - x) ** 2 + (views.poses[place, 1] - y) ** 2)


@inner
def nearest_view(views: Views, start: int, x: float, y: float) -> int:
    """Walk from neighbour to neighbour towards a position. That costs the same in a map of any size."""
    place, distance = start, _distance(views, start, x, y)
    previous = -1
    while place != previous:
        previous = place
        for other in views.neighbours[previous]:
            if _distance(views, other, x, y) < distance:
                place, distance = np.int64(other), _distance(views, other, x, y)
    if distance > 1.5 * views.spacing:
        # The walk is stuck, so look everywhere; but a view behind a wall may be just a little nearer.
        distance *= 0.6
        for other in range(len(views.poses)):
            if _distance(views, other, x, y) < distance:
                place, distance = other, _distance(views, other, x, y)
    return place


@inner
def opposite_view(views: Views, first: int, second: int, x: float, y: float) -> int:
    """A near view that balances two others about a position, so that their errors cancel; -1 if none."""
    lean_x = 0.5 * (views.poses[first, 0] + views.poses[second, 0]) - x
    lean_y = 0.5 * (views.poses[first, 1] + views.poses[second, 1]) - y
    best, least = -1, 1e9
    for other in views.neighbours[first]:
        cost = _distance(views, other, x, y) + 0.5 * _distance(views, other, x - lean_x, y - lean_y)
        if other != first and other != second and cost < least:
            best, least = np.int64(other), cost
    return best
