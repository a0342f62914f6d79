"""Light maps from lamps that walls block.

A lamp is a row `(x, y, reach, red, green, blue)`. At a distance d in plan it adds its colour times
`(1 + (d / reach)^2)^-1.5`, which is how a point source at height `reach` lights the floor.
"""

import numpy as np

from .light import LightMap
from .mesh import Mesh

RESOLUTION = 0.1
MOST_CELLS_A_SIDE = 512
AMBIENT = 0.64
BRIGHTEST = 1.3
WALL_HEIGHT = 2.08  # Above the furniture and below the lintels.
BEARINGS = 360
RANGE_IN_REACHES = 4


def light_map(mesh: Mesh, lamps: np.ndarray) -> LightMap:
    """The light that these lamps throw over the plan of a mesh."""
    low, high = mesh.vertices[:, :2].min(axis=0).astype(float), mesh.vertices[:, :2].max(axis=0)
    resolution = max(RESOLUTION, float((high - low).max()) / MOST_CELLS_A_SIDE)
    xs, ys = (
        np.arange(low[i] + resolution / 2, high[i] + resolution, resolution, dtype=np.float32) for i in (0, 1)
    )
    walls = wall_lines(mesh)
    direct = np.zeros((3, len(ys), len(xs)), np.float32)
    for x, y, reach, *color in lamps.tolist():
        limit = RANGE_IN_REACHES * reach
        columns, rows = (
            slice(*xs.searchsorted((x - limit, x + limit))),
            slice(*ys.searchsorted((y - limit, y + limit))),
        )
        dx, dy = xs[columns] - x, ys[rows, None] - y
        distance = np.sqrt(dx * dx + dy * dy)
        bearing = np.rint(np.arctan2(dy, dx) * (BEARINGS / 2 / np.pi)).astype(np.intp)
        # Light enters a wall by one cell, so that the wall's own face is lit.
        seen = distance < _free_ranges(walls - (x, y), limit)[bearing] + resolution
        falloff = np.maximum((1 + (distance / reach) ** 2) ** -1.5 - (1 + RANGE_IN_REACHES**2) ** -1.5, 0)
        direct[:, rows, columns] += np.array(color, np.float32)[:, None, None] * (seen * falloff)
    headroom = BRIGHTEST - AMBIENT
    gain = AMBIENT + headroom * np.tanh(_soften(direct) / headroom)
    return LightMap(np.ascontiguousarray(gain.transpose(1, 2, 0)), (low[0].item(), low[1].item()), resolution)


def wall_lines(mesh: Mesh) -> np.ndarray:
    """The segments `(N, 2, 2)` in which the building, without its furniture, crosses `WALL_HEIGHT`."""
    above = (mesh.vertices[:, 2] > WALL_HEIGHT)[mesh.faces]
    crossed = above != np.roll(above, -1, axis=1)
    faces, corners = np.nonzero(crossed & (mesh.face_parts == 0)[:, None])
    start, end = (mesh.vertices[mesh.faces[faces, (corners + step) % 3]] for step in (0, 1))
    share = (WALL_HEIGHT - start[:, 2:]) / (end[:, 2:] - start[:, 2:])
    return (start + share * (end - start))[:, :2].reshape(-1, 2, 2)


def _free_ranges(walls: np.ndarray, limit: float) -> np.ndarray:
    """How far light travels from the origin on each bearing before it meets one of the segments."""
    near = ((walls.min(axis=1) < limit) & (walls.max(axis=1) > -limit)).all(axis=1)
    (ax, ay), (bx, by) = walls[near].astype(np.float32).transpose(1, 2, 0)
    angles = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False, dtype=np.float32)[:, None]
    cos, sin = np.cos(angles), np.sin(angles)
    left_a, left_b = cos * ay - sin * ax, cos * by - sin * bx
    straddles = (left_a > 0) != (left_b > 0)
    ranges = (ax * by - ay * bx) / np.where(straddles, left_b - left_a, 1)
    return np.where(straddles & (ranges > 0), ranges, limit).min(axis=1, initial=limit)


def _soften(planes: np.ndarray) -> np.ndarray:
    """Blur over one cell each way, since lamps have a size and their shadows no sharp edge."""
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), mode="edge")
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16
