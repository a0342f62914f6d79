"""Which way a panorama's middle looks, and which row is level, as the survey's own parallax shows.

Real rigs seldom say either, and the surface moves every patch wrongly without them.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..jit import on_all_cores
from ..pose import wrap
from .parallax import find_planes
from .views import Level
from .warp import AREA, patch_grid

_SAMPLE_PLACES = 6
_CLEARLY_BETTER = 1.03


class Mounting(NamedTuple):
    forward: float  # radians from the robot's heading to the direction of the image's middle
    horizon: float  # the share of the image's height above the level line of sight

    def grid(self, shape: tuple[int, int]) -> np.ndarray:
        return patch_grid(shape, self.horizon * shape[0], self.forward)


def find_mounting(level: Level, poses: np.ndarray, partners: np.ndarray, assumed: Mounting) -> Mounting:
    """The mounting under which the views explain each other best, if clearly better than the assumed one."""
    surrounded = np.flatnonzero((partners >= 0).sum(axis=1) >= 2)
    if len(surrounded) < _SAMPLE_PLACES:
        return assumed
    sample = surrounded[((np.arange(_SAMPLE_PLACES) + 0.5) * len(surrounded) / _SAMPLE_PLACES).astype(int)]
    shape = (level.grid.shape[1] * AREA // level.width, level.width)
    scores: dict[Mounting, float] = {}

    def score(mounting: Mounting) -> float:
        trial = level._replace(grid=mounting.grid(shape))
        return sum(find_planes(trial, poses, place, partners[place])[1] for place in sample)

    def best_of(trials: list[Mounting]) -> Mounting:
        fresh = [trial for trial in dict.fromkeys(trials) if trial not in scores]
        scores.update(zip(fresh, on_all_cores(score, fresh), strict=True))
        return max(trials, key=scores.__getitem__)

    def around(centre: Mounting, turns: Iterable[float], drops: Iterable[float]) -> list[Mounting]:
        turned = [centre._replace(forward=round(wrap(centre.forward + turn), 9)) for turn in turns]
        dropped = [centre._replace(horizon=round(centre.horizon + drop, 9)) for drop in drops]
        return [centre, *turned, *dropped]

    best = best_of(around(assumed, [eighth * math.pi / 4 for eighth in range(1, 8)], []))
    best = best_of(around(best, [], [-0.4, -0.2, 0.2, 0.4]))
    turn, drop = math.pi / 12, 0.08
    while turn > (0.1 if best == assumed else 0.01):
        moved = best_of(around(best, [turn, -turn], [drop, -drop]))
        if moved == best:
            turn, drop = turn / 2, drop / 2
        best = moved
    plainest_first = [
        assumed,
        best._replace(forward=assumed.forward),
        best._replace(horizon=assumed.horizon),
        best,
    ]
    needed = scores[best_of(plainest_first)] / _CLEARLY_BETTER
    return next(mounting for mounting in plainest_first if scores[mounting] >= needed)
