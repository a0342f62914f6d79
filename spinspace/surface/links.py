"""Where the surface breaks: two near places are linked only if one's view explains the other's."""

import numpy as np

from ..jit import f32, kernel
from .match import ENERGY, ERROR, TABLES, agreement, match, pack
from .neighbours import nearest_places
from .views import NEIGHBOURS, Level
from .warp import from_patches, warp

_LINKED = 0.3  # of the agreement with the second best neighbour


def linked_neighbours(level: Level, poses: np.ndarray) -> np.ndarray:
    """`(P, NEIGHBOURS)` near places. One that lies behind a wall is replaced by the place itself."""
    near = nearest_places(poses[:, :2], NEIGHBOURS)
    own = np.arange(len(near), dtype=np.int32)[:, None]
    scores = np.array(
        [
            _agreements(level, poses, place, others, pack(from_patches(level.patches[place], level.width)))
            for place, others in enumerate(near)
        ]
    )
    usual = np.sort(np.where(near == own, 0, scores), axis=1)[:, -2:-1]
    return np.where(scores >= _LINKED * usual, near, own)


@kernel
def _agreements(
    level: Level, poses: np.ndarray, place: int, others: np.ndarray, packed: np.ndarray
) -> np.ndarray:
    tables, scores = np.empty(1, TABLES), np.zeros(len(others), np.float32)
    found = tables[0]["matches"]
    for n, other in enumerate(others):
        warp(level.grid, level.planes[other], level.width, poses[other], poses[place], tables[0]["warps"])
        match(level.patches[other], packed, tables)
        for i in range(level.grid.shape[1]):
            scores[n] += agreement(found[ENERGY, i], found[ERROR, i]) if found[ENERGY, i] >= 0 else f32(0)
    return scores
