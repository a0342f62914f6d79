"""The floor of an upright mesh: indoors, connected, and clear for a robot of a given size."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from spinspace.errors import InputError
from spinspace.floor import FloorGrid

from ..limits import MAX_FLOOR_AREA
from ..mesh import Mesh
from ..settings import RESOLUTION, STEP
from .indoors import between_walls, indoors
from .raster import SUBCELLS, disc_fits, shadow

_DIP = 0.12  # Ground this far under the floor is still floor; anything deeper is a drop.
_WALL_BAND = (1.2, 2.6)  # Above fences and most furniture, up to the lintels.
_LARGEST_HOLE = 6.0  # Square metres that a scanner may have missed.
_LARGEST_CRACK = 0.3  # Square metres that are a hole even where something shows through from below.
_MARGIN = 2.0


def find_floor(mesh: Mesh, radius: float, height: float) -> tuple[FloorGrid, FloorGrid]:
    """The clear floor of a mesh that stands on z = 0, and the part of it where the robot's centre fits."""
    corners = mesh.vertices[mesh.faces.T]
    normals = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    level = np.abs(normals[:, 2]) > 0.7 * np.linalg.norm(normals, axis=1)
    bottom, top = corners[..., 2].min(axis=0), corners[..., 2].max(axis=0)
    is_ground = level & (bottom <= STEP) & (top >= -_DIP)
    is_wall = ~level & (bottom <= _WALL_BAND[1]) & (top >= _WALL_BAND[0])
    if not is_ground.any():
        raise InputError("it has no floor")
    origin, shape = _grid_over(corners[:, is_ground, :2], corners[:, is_wall, :2])
    points = (mesh.vertices - np.array([*origin, 0.0])) / (RESOLUTION, RESOLUTION, 1.0)

    def covered(chosen: np.ndarray, low: float, high: float) -> np.ndarray:
        return shadow(points, mesh.faces[chosen], low, high, shape)[..., 0] > 0

    boxes = shadow(points, mesh.faces[(top >= STEP) & (bottom <= height)], STEP, height, shape)
    blocked = boxes[..., 0] > 0
    below = covered(level & (bottom < -_DIP), -np.inf, -_DIP)
    ground = _mend(covered(is_ground, -_DIP, STEP), blocked, below)
    ground[[0, -1]] = ground[:, [0, -1]] = False

    for inside, least in _enclosures(ground, covered(is_wall, *_WALL_BAND), blocked):
        free = ground & inside & ~blocked
        edges = np.where((free | blocked)[..., None], boxes, np.uint8(SUBCELLS))
        walkable = _largest(disc_fits(free, edges, radius / RESOLUTION))
        if walkable.sum() > least:
            return _cropped(_around(walkable, free), walkable, origin)
    raise InputError(f"it has no floor with room for a robot of radius {radius:g} m and height {height:g} m")


def _grid_over(ground: np.ndarray, walls: np.ndarray) -> tuple[tuple[float, float], tuple[int, int]]:
    """A grid over the ground, though not far past the walls: a world's ground may be all but endless."""
    low, high = (np.array([f(ground[..., k]) for k in range(2)], float) for f in (np.min, np.max))
    if walls.size:
        first, last = (np.array([f(walls[..., k]) for k in range(2)], float) for f in (np.min, np.max))
        if (np.minimum(high, last) - np.maximum(low, first) > _MARGIN).all():
            low, high = np.maximum(low, first - _MARGIN), np.minimum(high, last + _MARGIN)
    width, depth = high - low
    if (width + _MARGIN) * (depth + _MARGIN) > MAX_FLOOR_AREA:
        raise InputError(
            f"its floor spans {width:.0f} x {depth:.0f} m, past the limit of {MAX_FLOOR_AREA:,} square "
            "metres: crop it, or give scale= if that size is wrong"
        )
    low = (np.floor(low / RESOLUTION) - 4) * RESOLUTION
    columns, rows = np.ceil((high - low) / RESOLUTION).astype(int) + 4
    return (float(low[0]), float(low[1])), (int(rows), int(columns))


def _mend(ground: np.ndarray, blocked: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The ground with the holes of a scan filled. Stairwells, which have something below, stay open."""
    known = ndimage.minimum_filter(ndimage.maximum_filter(ground | blocked, 5), 5)
    holes, _ = ndimage.label(~known)
    area = np.bincount(holes.ravel()) * RESOLUTION**2
    is_drop = np.bincount(holes[below], minlength=len(area)) * RESOLUTION**2 > _LARGEST_CRACK
    filled = (area <= _LARGEST_HOLE) & ~is_drop
    filled[0], filled[holes[0, 0]] = True, holes[0, 0] == 0
    # A hole borders on ground. What only walls surround is a shaft, or the inside of a pillar.
    return ndimage.binary_propagation(ground, mask=ground | (filled[holes] & ~blocked)) | blocked


def _enclosures(
    ground: np.ndarray, walls: np.ndarray, obstacles: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Ever looser meanings of indoors, each with the number of walkable cells that makes it credible."""
    open_ground = ground & ~obstacles
    hull = between_walls(walls | obstacles)
    least = max(0.1 * (hull & open_ground).sum(), 0.5 / RESOLUTION**2)
    if walls.any():
        tall_hull = between_walls(walls)
        yield (
            indoors(ground, walls, RESOLUTION),
            max(0.03 * (tall_hull & open_ground).sum(), 0.5 / RESOLUTION**2),
        )
    if obstacles.any():
        yield indoors(ground, walls | obstacles, RESOLUTION), least
        yield hull, least
    yield ground, 0


def _largest(cells: np.ndarray) -> np.ndarray:
    regions, count = ndimage.label(cells)
    return regions == np.bincount(regions[cells]).argmax() if count else cells


def _around(walkable: np.ndarray, free: np.ndarray) -> np.ndarray:
    regions, _ = ndimage.label(free)
    return regions == regions.flat[walkable.argmax()]


def _cropped(
    free: np.ndarray, walkable: np.ndarray, origin: tuple[float, float]
) -> tuple[FloorGrid, FloorGrid]:
    """Both grids, cut to the floor and a blocked border."""
    border = 4
    ((rows, columns),) = ndimage.find_objects(free.view(np.uint8))
    corner = (
        round(origin[0] + (columns.start - border) * RESOLUTION, 6),
        round(origin[1] + (rows.start - border) * RESOLUTION, 6),
    )
    floor, centre = (
        FloorGrid(np.pad(c[rows, columns], border), corner, RESOLUTION) for c in (free, walkable)
    )
    return floor, centre
