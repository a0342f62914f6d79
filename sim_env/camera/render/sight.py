"""The rays behind an image, and the buffer that holds what they hit.

The image is cut into tiles of 4 x 4 pixels, one pixel a lane. An anti-aliased pixel has five samples: its
centre, and the points +-A and +-B from it. Together they form a rotated square lattice, so an upright or
level edge passes through five steps a pixel where 2 x 2 rays would give two.
"""

import math
from typing import NamedTuple

import numpy as np

from spinspace.optics import Optics
from spinspace.optics.mirror import Rays

from ..simd import LANES, aligned

TILE = 4
A, B = (0.2, 0.4), (0.4, -0.2)  # (across, down), in pixels
MULTIPLES = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
OFFSETS = tuple((a * A[0] + b * B[0], a * A[1] + b * B[1]) for a, b in MULTIPLES)
REACH = 0.4
SAMPLES = len(OFFSETS)
# A tile is rows of lanes: the nearness of the farthest sample, then each sample's nearness, then its hit.
# Nearness is one over the multiple of the ray's direction at which it hits, or 0. A hit is a layer's number
# above LAYER_SHIFT and a triangle's below, or -1.
NEARNESS, HITS, TILE_ROWS = 1, 1 + SAMPLES, 1 + 2 * SAMPLES
LAYER_SHIFT = 28
# A ray's record: its direction, how that changes across and down one pixel, and its origin.
RAY_WORDS = 12
# The integers of a sight, and the floats that describe its cylinder.
WIDTH, HEIGHT, TILE_COLUMNS, TILES_TALL, SAMPLES_USED = range(5)
COLUMN_ANGLE, ROW_RISE, TOP, MARGIN_X, MARGIN_Y, SLACK = range(6)


class Sight(NamedTuple):
    """Rays that never change, and the buffers that each frame overwrites."""

    sizes: np.ndarray  # int32
    rays: np.ndarray  # (H W, 12) float32, or empty for a cylinder. A direction of zero sees nothing.
    cylinder: np.ndarray  # float32: its six numbers in a row of lanes, then rows of cos, sin and rise by tile
    tiles: np.ndarray  # float32, column by column
    scratch: np.ndarray  # float32: a set-up leaf, then a stack or a list of fragments
    image: np.ndarray  # (H, W, 4) float32: red, green, blue, and the range with the label in its lowest bits

    def private(self) -> "Sight":
        """The same sight, for another thread."""
        return self._replace(**_buffers(self.sizes))


def _buffers(sizes: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "tiles": aligned((int(sizes[TILE_COLUMNS] * sizes[TILES_TALL]), TILE_ROWS, LANES), np.float32),
        "scratch": aligned((8192,), np.float32),
        "image": aligned((int(sizes[HEIGHT]), int(sizes[WIDTH]), 4), np.float32),
    }


def _sight(shape: tuple[int, ...], antialiased: bool, rays: np.ndarray, cylinder: np.ndarray) -> Sight:
    height, width = shape
    sizes = np.array((width, height, -(-width // TILE), -(-height // TILE), SAMPLES if antialiased else 1))
    table = aligned(cylinder.shape, np.float32)
    table[:] = cylinder
    return Sight(
        sizes.astype(np.int32), rays.astype(np.float32).reshape(-1, RAY_WORDS), table, **_buffers(sizes)
    )


def traced_sight(centres: Rays, corners: np.ndarray, antialiased: bool) -> Sight:
    """The sight of rays `(H, W)`, given the directions `(2 H, 2 W, 3)` a quarter pixel to each side."""
    quarters = corners.reshape(len(corners) // 2, 2, -1, 2, 3)
    across = (quarters[:, :, :, 1] - quarters[:, :, :, 0]).sum(axis=1)
    down = (quarters[:, 1] - quarters[:, 0]).sum(axis=2)
    rays = np.stack((centres.directions, across, down, centres.origins), axis=2)
    rays = np.where(centres.valid[..., None, None], np.nan_to_num(rays), 0)
    return _sight(rays.shape[:2], antialiased, rays, np.zeros((0, LANES)))


def cylinder_sight(optics: Optics, cells: int, antialiased: bool) -> Sight:
    """The ideal panorama, with each pixel split into `cells` x `cells`. Directions are (cos, sin, rise)."""
    height, width = optics.height * cells, optics.width * cells
    bottom, top = np.tan(np.radians(optics.elevation_deg))
    angle, step = math.tau / width, (top - bottom) / height
    azimuth = math.pi - angle * (np.arange(width + -width % TILE) + 0.5)
    cos, sin, rise = np.cos(azimuth), np.sin(azimuth), top - step * (np.arange(height + -height % TILE) + 0.5)
    # Samples lie on the cylinder's tangent, a little outside it. Bounds allow for that and for rounding.
    aside = REACH * angle * antialiased
    slack = math.hypot(1, aside) + 1e-5
    margins = (aside - math.atan(aside) + 3e-5) / angle, (slack - 1) * max(abs(top), abs(bottom), 1) / step
    rows = [
        np.pad((angle, step, top, *margins, slack), (0, LANES - 6)),
        *(np.tile(values.reshape(-1, TILE), TILE) for values in (cos, sin)),
        np.repeat(rise.reshape(-1, TILE), TILE, axis=1),
    ]
    return _sight((height, width), antialiased, np.zeros(0), np.vstack(rows))
