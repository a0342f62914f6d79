"""A scanner drifts, so its floor sags and rises. Heights are measured from that floor, not from z = 0."""

import numpy as np
from scipy import ndimage

from .columns import pierce

MOST_SAG = 0.2
_BLOCK = 10  # Cells along the side of a block, which has one height.
_LINES = 3  # Lines along the side of a block.
_STEEPEST = 0.025  # Metres from one block to the next. A greater change is a step, and no sag.
_NEGLIGIBLE = 0.02


def sag(points: np.ndarray, ground: np.ndarray, shape: tuple[int, int]) -> np.ndarray | float:
    """The height of the floor under each point. `points` have x and y in cells, and z in metres."""
    heights = points[ground, 2]
    if np.mean(np.ptp(heights, axis=1) > 1e-4) < 0.5:  # Drawn, not scanned.
        return 0.0
    rows, columns = (-(-cells // _BLOCK) for cells in shape)
    hits = pierce(points, ground, np.zeros(2), _BLOCK / _LINES, (rows * _LINES, columns * _LINES))
    lines = np.full(rows * columns * _LINES**2, np.nan)
    near = np.abs(hits.z) < MOST_SAG
    np.fmax.at(lines, hits.cell[near], hits.z[near])
    by_block = lines.reshape(rows, _LINES, columns, _LINES).swapaxes(1, 2).reshape(rows, columns, -1)
    blocks = np.sort(by_block)[..., _LINES**2 // 2]  # The median, or NaN where half the block has no ground.
    known, around = np.abs(blocks) < _NEGLIGIBLE, np.ones((3, 3))
    for _ in range(rows + columns):
        total, count = (
            ndimage.convolve(np.where(known, v, 0.0), around, mode="constant") for v in (blocks, 1)
        )
        grown = ~known & (np.abs(blocks * count - total) < _STEEPEST * count)
        if not grown.any():
            break
        known |= grown
    if not known.any() or np.abs(blocks[known]).max() < _NEGLIGIBLE:
        return 0.0
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    smooth = ndimage.uniform_filter(blocks[tuple(nearest)], 3, mode="nearest")
    return ndimage.map_coordinates(smooth, points[:, 1::-1].T / _BLOCK - 0.5, order=1, mode="nearest")
