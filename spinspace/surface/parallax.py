"""The plane of each patch, found from how the patch moves between neighbouring survey images.

Blending images taken 60 cm apart doubles every near edge instead of moving it. With the planes,
the surface moves edges, and so stays sharp between the places.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..jit import f32, inner, kernel
from .match import ENERGY, ERROR, GAIN, TABLES, agreement, match, pack
from .views import Level
from .warp import (
    FACING,
    NEARNESS,
    NEARNESS_SCALE,
    QUALITY,
    SIDE,
    SLANT_SCALE,
    SLANT_U,
    SLANT_V,
    SUNK,
    from_patches,
    warp,
)

_NEAREST_CODE = 230
_CHANCE = f32(-0.15)
_SMOOTHNESS = 0.004  # agreement given up for each code of nearness between adjacent patches
_JUMP = f32(0.12)  # and at most this, at an object's edge
_SLANT_REACH = 12
# Codes are rounded to these steps, which makes them compress.
_SLANT_STEP, _QUALITY_STEP = 4, 32

Score = Callable[[np.ndarray], np.ndarray]
"""Takes trial planes `(trials, 4, patches)` to the partners' mean agreement `(trials, patches)`."""


def find_planes(
    level: Level, poses: np.ndarray, place: int, partners: np.ndarray
) -> tuple[np.ndarray, float]:
    """One place's planes `(4, patches)`, and how well they explain its partners' images, from 0 to 1."""
    others = partners[partners >= 0]
    if not len(others):
        two_metres_off = np.array([NEARNESS_SCALE / math.sqrt(2), FACING, FACING, 128], np.uint8)
        return np.repeat(two_metres_off[:, None], level.grid.shape[1], axis=1), 0.0
    packed = np.array([pack(image) for image in from_patches(level.patches[others], level.width)])
    score = partial(
        _score, level.patches[place], level.grid, level.width, poses[place], packed, poses[others]
    )
    baseline = np.median(np.hypot(*(poses[others, :2] - poses[place, :2]).T))
    # Successive trials move a patch by about a pixel and a half.
    step = int(np.clip(750 / (baseline * level.width), 5, 14))
    planes, scores = _sweep(score, level, step)
    for code, reach in (NEARNESS, step // 2), (SLANT_U, _SLANT_REACH), (SLANT_V, _SLANT_REACH), (NEARNESS, 2):
        planes, scores = _polish(score, planes, scores, code, reach)
    planes[QUALITY] = (
        np.clip(np.ceil(scores * 256 / _QUALITY_STEP - 0.25), 0, 255 // _QUALITY_STEP) * _QUALITY_STEP
    )
    return planes, float(np.maximum(scores, 0).mean())


def coarsen(planes: np.ndarray, width: int) -> np.ndarray:
    """The planes `(P, 4, patches / 4)` of the half-size views: each is a mean of four, by their quality."""
    fours = planes.reshape(len(planes), 4, -1, 2, width // SIDE // 2, 2).astype(np.float32)
    weights = fours[:, QUALITY, None] + 8
    merged = np.einsum("pfrick,pfrick->pfrc", fours, weights) / weights.sum(axis=(3, 5))
    merged[:, SLANT_U:QUALITY] = 2 * merged[:, SLANT_U:QUALITY] - FACING
    return np.clip(np.rint(merged), 0, 255).astype(np.uint8).reshape(len(planes), 4, -1)


def _sweep(score: Score, level: Level, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Try every nearness, both as an upright surface and as a level one, such as the floor."""
    sunk = level.grid[SUNK]
    count, codes = len(sunk), np.arange(0, _NEAREST_CODE + 1, step)
    trials = np.full((2, len(codes), 4, count), FACING, np.uint8)
    trials[:, :, NEARNESS] = codes[:, None]
    slants = SLANT_SCALE / np.where(abs(sunk) > SIDE, sunk, np.inf)
    trials[1, :, SLANT_V] = FACING + np.rint(slants / _SLANT_STEP) * _SLANT_STEP
    scores = score(trials.reshape(-1, 4, count)).reshape(2, len(codes), count)
    volume = np.ascontiguousarray(scores.max(axis=0).T).reshape(-1, level.width // SIDE, len(codes))
    best, patch = _smooth(volume, f32(_SMOOTHNESS * step)).argmax(axis=2).ravel(), np.arange(count)
    kind = scores[:, best, patch].argmax(axis=0)
    return np.ascontiguousarray(trials[kind, best, :, patch].T), scores[kind, best, patch]


def _polish(
    score: Score, planes: np.ndarray, here: np.ndarray, code: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """Try one code lower, higher and at the top of the parabola through the three; keep the best."""
    trials = np.repeat(planes[None], 4, axis=0)
    start = planes[code].astype(np.float32)
    trials[1, code], trials[2, code] = np.maximum(start - reach, 0), np.minimum(start + reach, 255)
    below, above = score(trials[1:3])
    top = np.clip(0.5 * (above - below) / np.maximum(2 * here - below - above, 1e-6), -2, 2) * reach
    unit, margin = (1, 0) if code == NEARNESS else (_SLANT_STEP, 0.004)
    trials[3, code] = np.clip(start + np.rint(top / unit) * unit, 0, 255)
    scores = np.stack([here + margin, below, above, score(trials[3:])[0]])
    best, patch = scores.argmax(axis=0), np.arange(len(here))
    return np.ascontiguousarray(trials[best, :, patch].T), np.where(best, scores[best, patch], here)


@kernel
def _score(
    patches: np.ndarray,
    grid: np.ndarray,
    width: int,
    origin: np.ndarray,
    packed: np.ndarray,
    poses: np.ndarray,
    trials: np.ndarray,
) -> np.ndarray:
    count = patches.shape[1]
    tables = np.empty(1, TABLES)
    found = tables[0]["matches"]
    scores, seen = np.empty((len(trials), count), np.float32), np.empty(count, np.float32)
    for trial in range(len(trials)):
        for i in range(count):
            scores[trial, i] = seen[i] = 0
        for other in range(len(poses)):
            warp(grid, trials[trial], width, origin, poses[other], tables[0]["warps"])
            match(patches, packed[other], tables)
            for i in range(count):
                # Brightness tells surfaces apart where texture cannot, but exposure may differ a little.
                change = (found[GAIN, i] - f32(1)) / (found[GAIN, i] + f32(1))
                fit = agreement(found[ENERGY, i], found[ERROR, i]) - min(f32(8) * change * change, f32(0.25))
                scores[trial, i] += max(fit, _CHANCE) if found[ENERGY, i] >= 0 else f32(0)
                # Near things leave the partners' images sooner than far ones, which must count little.
                seen[i] += f32(1) if found[ENERGY, i] >= 0 else f32(0.4)
        for i in range(count):
            scores[trial, i] /= seen[i]
    return scores


@kernel
def _smooth(scores: np.ndarray, slope: float) -> np.ndarray:
    """Semi-global smoothing of `(rows, columns, codes)`: patches that cannot tell take after those around."""
    rows, columns, codes = scores.shape
    total = np.zeros(scores.shape, np.float32)
    carried = np.empty(codes, np.float32)
    for direction in (1, -1):
        for row in range(rows):
            carried[:] = 0
            # A quarter turn's run-up carries the scores over the seam.
            for i in range(-(columns // 4), columns):
                column = i * direction % columns
                _carry(carried, scores[row, column], slope, total[row, column], f32(i >= 0))
        for column in range(columns):
            carried[:] = 0
            for i in range(rows):
                row = i if direction > 0 else rows - 1 - i
                _carry(carried, scores[row, column], slope, total[row, column], f32(1))
    return total


@inner
def _carry(carried: np.ndarray, scores: np.ndarray, slope: float, total: np.ndarray, weight: float) -> None:
    rising = falling = peak = f32(-1e9)
    for code in range(len(carried)):
        carried[code] = rising = max(carried[code], rising - slope)
        peak = max(peak, rising)
    for code in range(len(carried) - 1, -1, -1):
        falling = max(carried[code], falling - slope)
        carried[code] = scores[code] + max(falling - peak, -_JUMP)
        total[code] += weight * carried[code]
