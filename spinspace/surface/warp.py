"""Where the patches of a surveyed view appear from another pose.

A view is cut into 4 x 4 patches, numbered along its rows. Each has a plane: its nearness (one over
its distance from the mirror's axis) and how that changes across it. Image coordinates are in
pixels, `u` to the right and `v` down, with pixel centres at halves. Every table has one column a
patch, so that loops over patches become vector instructions.
"""

import math

import numpy as np

from ..jit import f32, inner

SIDE = 4
AREA = SIDE * SIDE
MAX_PATCHES = 592

# The rows of a view's planes, which are bytes.
NEARNESS, SLANT_U, SLANT_V, QUALITY = range(4)
NEARNESS_SCALE = 120.0  # nearness = (code / scale)^2 a metre, so that far steps are finer than near ones
FACING = 128  # the slant code of a plane that faces the viewer
SLANT_SCALE = 256.0  # the nearness changes by (code - FACING) / scale of itself a pixel

# The rows of a view's grid: each patch's centre, its height under the horizon and its line of sight.
CENTRE_U, CENTRE_V, SUNK, SIGHT_X, SIGHT_Y = range(5)

# The rows of a warp: the centre, the stretch (UV is du'/dv), how the centre moves as the viewer does
# along the world's axes, and how much larger the patch looks, which is 0 if it cannot be seen.
U, V, UU, UV, VU, VV, U_BY_X, V_BY_X, U_BY_Y, V_BY_Y, GROWTH = range(11)
WARP_ROWS = 11


def patch_grid(shape: tuple[int, int], horizon: float, forward: float) -> np.ndarray:
    """The grid `(5, patches)` of images that are level at `v = horizon`, and whose middle looks `forward`."""
    v, u = (np.mgrid[: shape[0] : SIDE, : shape[1] : SIDE] + SIDE / 2).reshape(2, -1)
    azimuth = forward + math.pi - math.tau * u / shape[1]
    return np.array([u, v, v - horizon, np.cos(azimuth), np.sin(azimuth)], np.float32)


def to_patches(images: np.ndarray) -> np.ndarray:
    """`(..., h, w)` as `(..., 16, patches)`."""
    *lead, height, width = images.shape
    split = images.reshape(-1, height // SIDE, SIDE, width // SIDE, SIDE)
    return split.transpose(0, 2, 4, 1, 3).reshape(*lead, AREA, height * width // AREA)


def from_patches(patches: np.ndarray, width: int) -> np.ndarray:
    *lead, _, count = patches.shape
    split = patches.reshape(-1, SIDE, SIDE, count * SIDE // width, width // SIDE)
    return split.transpose(0, 3, 1, 4, 2).reshape(*lead, count * AREA // width, width)


@inner
def warp(
    grid: np.ndarray, planes: np.ndarray, width: int, origin: np.ndarray, pose: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, `(WARP_ROWS, patches)`, for a view taken at `origin` and a viewer at `pose`.

    Let the origin lie `(along, left)` of the viewer in a patch's line of sight. With nearness p the
    patch is then in direction `D = (1 + p along, p left)`: its azimuth grows by `atan2(D)`, and its
    height under the horizon shrinks by `|D|`.
    """
    cos, sin = f32(math.cos(origin[2])), f32(math.sin(origin[2]))
    dx, dy = f32(origin[0] - pose[0]), f32(origin[1] - pose[1])
    per_radian = f32(width / math.tau)
    turn = f32(((pose[2] - origin[2]) % math.tau) * width / math.tau)
    for i in range(grid.shape[1]):
        sight_x = cos * grid[SIGHT_X, i] - sin * grid[SIGHT_Y, i]
        sight_y = sin * grid[SIGHT_X, i] + cos * grid[SIGHT_Y, i]
        along, left = dx * sight_x + dy * sight_y, dy * sight_x - dx * sight_y
        root = f32(planes[NEARNESS, i]) * f32(1 / NEARNESS_SCALE)
        near = root * root
        near_u = near * (f32(planes[SLANT_U, i]) - f32(FACING)) * f32(1 / SLANT_SCALE)
        near_v = near * (f32(planes[SLANT_V, i]) - f32(FACING)) * f32(1 / SLANT_SCALE)
        x, y = max(f32(1) + near * along, f32(0.2)), near * left
        length = np.sqrt(x * x + y * y)
        growth = f32(1) / length
        sunk = grid[SUNK, i] * growth
        sideways, downward = per_radian * growth * growth, sunk * growth * growth
        u_by_near, v_by_near = -sideways * left, -downward * (x * along + y * left)
        toward_x, toward_y = near * (x * sight_x - y * sight_y), near * (x * sight_y + y * sight_x)
        u = grid[CENTRE_U, i] + turn - f32(2) * per_radian * _arctan(y / (length + x))
        out[U, i] = u - f32(width) * np.floor(u / f32(width))
        out[V, i] = grid[CENTRE_V, i] - grid[SUNK, i] + sunk
        out[UU, i], out[UV, i] = x * growth * growth + u_by_near * near_u, u_by_near * near_v
        out[VU, i], out[VV, i] = downward * y / per_radian + v_by_near * near_u, growth + v_by_near * near_v
        out[U_BY_X, i], out[V_BY_X, i] = -sideways * toward_y, downward * toward_x
        out[U_BY_Y, i], out[V_BY_Y, i] = sideways * toward_x, downward * toward_y
        out[GROWTH, i] = growth if x > f32(0.25) else f32(0)


@inner
def _arctan(x: float) -> float:
    """For |x| <= 1, within 0.0001."""
    xx = x * x
    return x * (f32(0.9992150) + xx * (f32(-0.3211819) + xx * (f32(0.1462766) + xx * f32(-0.0389929))))
