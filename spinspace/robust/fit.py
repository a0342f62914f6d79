"""The robust fit of a pose: reweighted Gauss-Newton on `(x, y, yaw)` over the patches of near views.

With only three unknowns, a few uncovered patches are enough, and each patch has its own gain and
offset, so neither a person nor a change of light spreads into the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import f32, helper, inner, kernel
from ..surface.match import ENERGY, ERROR, GU_GU, GU_GV, GU_R, GV_GV, GV_R, NOISE, TABLES, agreement, match
from ..surface.views import Level, Views, views_around
from ..surface.warp import MAX_PATCHES, QUALITY, SIDE, U_BY_X, U_BY_Y, V_BY_X, V_BY_Y, U, warp

# What is summed for each column of patches of the query: the normal equations, the agreement, and
# the agreement that the same patches had within the survey.
XX, XY, XT, YY, YT, TT, PULL_X, PULL_Y, PULL_T, AGREEMENT, EXPECTED = range(11)
_FIELDS = 11
_SHARES = np.dtype([("of", np.float32, (_FIELDS, MAX_PATCHES))])
_MAX_STEP_PIXELS = 3.0
_VARIANCE_SCALE = 0.25  # the inverse of the normal matrix, times this, is about the covariance
# With these, the 95% ellipse holds the truth about 95% of the time, in clean images and in covered ones.
_LEAST_VARIANCE, _SCATTER_SCALE, _FINEST = 0.04, 1.3, 0.0004
NO_PRIOR = np.diag([0.25, 0.25, 0.25]) ** 2  # Where the image says nothing, the pose stays.


class Effort(NamedTuple):
    iterations: int  # at most
    views: int  # how many to compare with; or 0, to keep to the view that the fit starts on
    arrived: float  # a step shorter than this many pixels is the last


@kernel
def fit(
    views: Views,
    level: Level,
    packed: np.ndarray,
    place: int,
    pose: np.ndarray,
    prior: np.ndarray,
    effort: Effort,
) -> tuple[int, np.ndarray]:
    """Move `pose` in place to where the image fits best. `prior` is the covariance of where it starts.

    Returns the place nearest the pose, and the sums `(columns, _FIELDS)` of the last iteration.
    """
    start = pose[0], pose[1], pose[2]
    tables, shares = np.empty(1, TABLES), np.empty(1, _SHARES)
    sums, normal = np.empty((level.width // SIDE, _FIELDS), np.float32), np.empty((3, 4))
    information = _inverse(prior)
    chosen = np.full(1, place)
    for iteration in range(effort.iterations):
        # Later steps are small, and changing the views then would only make the fit hop between two.
        if effort.views and iteration < max(effort.iterations - 2, 1):
            chosen = views_around(views, chosen[0], pose, effort.views)
        sums[:] = 0
        for view in chosen:
            warp(level.grid, level.planes[view], level.width, views.poses[view], pose, tables[0]["warps"])
            match(level.patches[view], packed, tables)
            _linearise(tables, level.planes[view, QUALITY], f32(level.width / math.tau), shares)
            _sum_by_column(tables, shares, level.grid.shape[1], sums)
        _gather(sums, normal)
        for i in range(3):
            for j in range(3):
                normal[i, j] += _VARIANCE_SCALE * information[i, j]
                normal[i, 3] += _VARIANCE_SCALE * information[i, j] * (start[j] - pose[j])
        dx, dy, turn = _solve(normal, normal[0, 3], normal[1, 3], normal[2, 3])
        # Things in a room are about a metre and a half away.
        pixels = math.sqrt((dx * dx + dy * dy) / 1.5**2 + turn * turn) * level.width / math.tau
        # Outliers hold a reweighted step back, so a long one is stretched.
        scale = min(1 + min(2 * pixels, 0.7), _MAX_STEP_PIXELS / (pixels + 1e-9))
        pose[0], pose[1], pose[2] = pose[0] + scale * dx, pose[1] + scale * dy, pose[2] + scale * turn
        if pixels < effort.arrived:
            break
    return chosen[0], sums


@helper
def _linearise(tables: np.ndarray, quality: np.ndarray, u_by_yaw: float, shares: np.ndarray) -> None:
    """Each patch's share of the normal equations."""
    at, found, out = tables[0]["warps"], tables[0]["matches"], shares[0]["of"]
    for i in range(len(quality)):
        energy, error = max(found[ENERGY, i], f32(0)), found[ERROR, i]
        counted = f32((found[ENERGY, i] >= 0) & (quality[i] > 0))
        expected = counted * f32(quality[i]) * f32(1 / 255)
        # One over the patch's own error, so that contrast does not matter, fading to 0 for a chance match.
        kept = max(f32(1) - error / (f32(0.8) * (energy + NOISE)), f32(0))
        weight = expected * kept * kept / (error + f32(0.08) * energy + f32(0.25) * NOISE)
        uu, uv, vv = weight * found[GU_GU, i], weight * found[GU_GV, i], weight * found[GV_GV, i]
        ur, vr = weight * found[GU_R, i], weight * found[GV_R, i]
        ux, vx, uy, vy = at[U_BY_X, i], at[V_BY_X, i], at[U_BY_Y, i], at[V_BY_Y, i]
        xu, xv, yu, yv = uu * ux + uv * vx, uv * ux + vv * vx, uu * uy + uv * vy, uv * uy + vv * vy
        out[XX, i], out[XY, i], out[YY, i] = xu * ux + xv * vx, xu * uy + xv * vy, yu * uy + yv * vy
        out[XT, i], out[YT, i], out[TT, i] = xu * u_by_yaw, yu * u_by_yaw, uu * u_by_yaw * u_by_yaw
        out[PULL_X, i], out[PULL_Y, i], out[PULL_T, i] = (
            -ur * ux - vr * vx,
            -ur * uy - vr * vy,
            -ur * u_by_yaw,
        )
        out[AGREEMENT, i], out[EXPECTED, i] = counted * agreement(energy, error), expected


@inner
def landing_column(u: float, columns: int) -> np.uint32:
    return min(np.uint32(u * f32(1 / SIDE)), np.uint32(columns - 1))


@inner
def _sum_by_column(tables: np.ndarray, shares: np.ndarray, count: int, sums: np.ndarray) -> None:
    at, own = tables[0]["warps"], shares[0]["of"]
    for i in range(count):
        column = landing_column(at[U, i], len(sums))
        for field in range(_FIELDS):
            sums[column, field] += own[field, i]


@inner
def _trust(sums: np.ndarray, column: int) -> float:
    """How far a column and those beside it agree with the map. An occluder covers whole columns."""
    before, here, after = sums[column - 1], sums[column], sums[(column + 1) % len(sums)]
    agreed = here[AGREEMENT] + 0.3 * (before[AGREEMENT] + after[AGREEMENT])
    mean = max(agreed / (here[EXPECTED] + 0.3 * (before[EXPECTED] + after[EXPECTED]) + 1), 0) + 0.04
    return mean / (mean + 0.4)


@helper
def _gather(sums: np.ndarray, normal: np.ndarray) -> None:
    """The normal equations `(3, 4)` of all columns: the matrix, then the right-hand side."""
    normal[:] = 0
    for column in range(len(sums)):
        weight, row = _trust(sums, column), sums[column]
        for i, fields in enumerate(((XX, XY, XT, PULL_X), (XY, YY, YT, PULL_Y), (XT, YT, TT, PULL_T))):
            for j in range(4):
                normal[i, j] += weight * row[fields[j]]


@inner
def _solve(matrix: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Solve a symmetric positive 3 x 3 system by elimination."""
    a, b, c = matrix[0, 0], matrix[0, 1] / matrix[0, 0], matrix[0, 2] / matrix[0, 0]
    d, e = matrix[1, 1] - a * b * b, matrix[1, 2] - a * b * c
    third = (z - c * x - e / d * (y - b * x)) / (matrix[2, 2] - a * c * c - e * e / d)
    second = (y - b * x - e * third) / d
    return x / a - b * second - c * third, second, third


@helper
def _inverse(matrix: np.ndarray) -> np.ndarray:
    inverse = np.empty((3, 3))
    for i in range(3):
        inverse[i, 0], inverse[i, 1], inverse[i, 2] = _solve(
            matrix, 1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2)
        )
    return inverse


@kernel
def spread(sums: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """A fit's covariance, and the share of the expected agreement that it found.

    Patches near each other err together, so the sandwich estimate is taken over columns: the further
    each would move the pose by itself, the less sure the pose is.
    """
    agreed = expected = 0.0
    for column in range(len(sums)):
        agreed, expected = agreed + max(sums[column, AGREEMENT], 0), expected + sums[column, EXPECTED]
    seen = agreed / (expected + 1)
    doubt = 1 / math.sqrt(min(max(seen, 0.3), 1))
    normal, information = np.empty((3, 4)), _inverse(prior)
    _gather(sums, normal)
    for i in range(3):
        for j in range(3):
            information[i, j] += normal[i, j] / (_LEAST_VARIANCE * doubt)
    covariance = _inverse(information)
    for column in range(len(sums)):
        here, before = sums[column], sums[column - 1]
        a, b = _trust(sums, column), _trust(sums, column - 1)
        x, y = a * here[PULL_X] + b * before[PULL_X], a * here[PULL_Y] + b * before[PULL_Y]
        move = _solve(information, x, y, a * here[PULL_T] + b * before[PULL_T])
        for i in range(3):
            for j in range(3):
                covariance[i, j] += (
                    _SCATTER_SCALE * doubt * move[i] * move[j] / (_LEAST_VARIANCE * doubt) ** 2
                )
    for i in range(3):
        covariance[i, i] += _FINEST**2
    return covariance, seen
