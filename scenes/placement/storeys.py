"""The heights of the floors of an upright mesh."""

import numpy as np
from scipy import ndimage

from ..floor.walkable import NoFloorError, find_floor
from .facets import Facets

_BIN = 0.02
_HEADROOM = 1.7
_TABLE = (0.3, 1.3)  # A level this far over another that is in use is furniture, or a landing.
_LARGEST_TABLE = 20.0  # Square metres in one piece. More is a split level.
_PROBE = (
    0.15,
    0.9,
)  # The radius and height that storeys are found with, so that their numbers suit any robot.
_MOST_LEVELS = 200


def find_storeys(facets: Facets, endless: bool) -> list[float]:
    """Lowest first. A floor is a flat level with room to stand, inside walls: no table, ceiling or roof."""
    used = facets.vertices[np.bincount(facets.faces.ravel(), minlength=len(facets.vertices)) > 0]
    built, whole = facets.built_bounds(), (used.min(axis=0), used.max(axis=0))
    if (built[1] - built[0])[:2].min() < 2:  # Little more than a floor.
        built = whole
    levels = (
        _levels(facets, *built, _HEADROOM)
        or _levels(facets, *whole, _HEADROOM)
        or _levels(facets, *built, 0.3)
    )
    if len(levels) < 2:
        return list(levels)
    walled: dict[float, float] = {}
    open_air: dict[float, float] = {}
    heights = facets.vertices[facets.faces.T, 2]
    bottom, top = heights.min(axis=0), heights.max(axis=0)
    for level, area in levels.items():
        if _is_table(level, area, walled):
            continue
        faces = facets.faces[(top > level - 0.3) & (bottom < level + 4)]
        try:
            floor = find_floor(facets.vertices - (0, 0, level), faces, *_PROBE, endless)
        except NoFloorError:
            continue
        area = floor.clear.free.sum() * floor.clear.resolution**2
        if not _is_table(level, area, walled):
            (walled if floor.is_walled else open_air)[level] = area
    # A wardrobe's top inside a room that has no ceiling must not beat a floor that lacks a wall.
    below = max((area for level, area in open_air.items() if level < min(walled, default=np.inf)), default=0)
    if not walled or max(walled.values()) < min(0.1 * below, 6):
        return [min(level for level, area in open_air.items() if area >= 0.25 * below)] if open_air else []
    storeys: list[float] = []
    for level, area in sorted(walled.items(), key=lambda item: -item[1]):
        is_scrap = area < max(0.1 * max(walled.values()), 3) and storeys
        apart = 1.0 if area > _LARGEST_TABLE else _HEADROOM
        if not is_scrap and all(abs(level - other) > apart for other in storeys):
            storeys.append(level)
    return sorted(storeys)


def _is_table(level: float, area: float, floors: dict[float, float]) -> bool:
    below = [size for lower, size in floors.items() if _TABLE[0] < level - lower < _TABLE[1]]
    return area < min(5 * max(below, default=0), _LARGEST_TABLE)


def _levels(facets: Facets, low: np.ndarray, high: np.ndarray, headroom: float) -> dict[float, float]:
    """The heights that much flat surface shares, with this much room over it, and their areas."""
    hits, step, shape = facets.pierced(low, high, 60_000)
    has_more = np.diff(hits.cell, append=-1) == 0
    room = np.where(has_more, np.diff(hits.z, append=0), np.inf)
    is_top = (hits.z > high[2] - 0.3) & (high[2] - low[2] > 0.6)
    z = hits.z[facets.is_flat[hits.face] & (room > headroom) & ~is_top]
    z = z[np.abs(z - np.median(z)) < 500] if len(z) else z
    if not len(z):
        return {}
    counts = np.bincount(((z - z.min()) / _BIN).astype(int)) * step**2
    areas = ndimage.convolve1d(counts, np.array([0.5, 0.9, 1, 0.9, 0.5]), mode="constant")
    if areas.max() < min(0.2 * shape[0] * shape[1] * step**2, 6):  # A table, or the bottom of a bowl.
        return {}
    levels: dict[float, float] = {}
    least = min(np.clip(0.02 * areas.max(), 1, 4), areas.max())
    while areas.max() >= least and len(levels) < _MOST_LEVELS:
        peak = int(areas.argmax())
        levels[float(np.median(z[np.abs(z - z.min() - (peak + 0.5) * _BIN) < 3 * _BIN]))] = areas[peak]
        areas[max(peak - 4, 0) : peak + 5] = 0
    return dict(sorted(levels.items()))
