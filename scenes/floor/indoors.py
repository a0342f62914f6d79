"""Which ground is indoors. Ceilings cannot tell, since many models have none, so walls do.

Outside is all that a disc too wide for a door sweeps, rolling in from afar. What it cannot reach is
indoors where walls make up most of its outline, or where it has a roof.
"""

import numpy as np
from scipy import ndimage

_WIDEST_DOOR, _WIDEST_GATE = 2.0, 5.0  # Metres. Under a lintel, an opening closes at any width.
_COARSE = 2


def indoors(
    ground: np.ndarray, walls: np.ndarray, barriers: np.ndarray, roof: np.ndarray, resolution: float
) -> np.ndarray:
    """The cells that are indoors. `barriers` are the tall `walls` and all lower obstacles too."""
    rows, columns = ground.shape
    cell = resolution * _COARSE
    margin = int(_WIDEST_GATE / 2 / cell) + 2
    ground, walls, barriers, roof = (np.pad(_coarsen(c), margin) for c in (ground, walls, barriers, roof))

    def rooms(cells: np.ndarray, bounds: np.ndarray, share: float, open_above: float = 0) -> np.ndarray:
        """Patches with a roof, or with over `open_above` cells and this share of outline on `bounds`."""
        patches, count = ndimage.label(cells)
        outline = cells & ~ndimage.binary_erosion(cells)
        area, roofed, length, bounded = (
            np.bincount(patches[chosen], minlength=count + 1)
            for chosen in (
                cells,
                cells & roof,
                outline,
                outline & ndimage.binary_dilation(bounds, iterations=2),
            )
        )
        is_roofed = (roofed > area / 2) & (bounded > 0.3 * length) & (area * cell**2 > 2)
        return (is_roofed | ((bounded > share * length) & (area > open_above)))[patches]

    sealed = _unswept(ndimage.distance_transform_edt(~walls), _WIDEST_DOOR / cell)
    inside = rooms(sealed & ~walls, walls, 0.65) | walls
    room_apart = ndimage.distance_transform_edt(~barriers)
    # A room with one wall cut low, to look in over; a garden has fence on more sides than that.
    fenced = _unswept(room_apart, _WIDEST_DOOR / cell)
    inside |= rooms(fenced & ~inside, walls | inside, 0.55, 1 / cell**2)
    # A hall with a wide gate; a yard is open along a whole side.
    inside |= rooms(_unswept(room_apart, _WIDEST_GATE / cell) & ~inside, inside, 0.8, 4 / cell**2)
    # A scan that lacks a wall. So does the yard of a U-shaped house, but that is smaller than the house.
    inside |= rooms(ground & ~inside, inside, 0.65, (inside & ground).sum())
    inside = inside[margin:-margin, margin:-margin]
    return inside.repeat(_COARSE, 0).repeat(_COARSE, 1)[:rows, :columns]


def _coarsen(cells: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter(cells, _COARSE, origin=-1)[::_COARSE, ::_COARSE]


def _unswept(clearance: np.ndarray, width: float) -> np.ndarray:
    """What a disc of this width cannot touch, coming from the grid's corner."""
    regions, _ = ndimage.label(clearance > width / 2)
    return ndimage.distance_transform_edt(regions != regions[0, 0]) > width / 2


def between_walls(walls: np.ndarray) -> np.ndarray:
    """The cells inside the convex hull of the walls."""
    from PIL import Image, ImageDraw
    from scipy.spatial import ConvexHull, QhullError

    points = np.argwhere(walls)[:, ::-1]
    picture = Image.new("1", walls.shape[::-1])
    try:
        ImageDraw.Draw(picture).polygon(points[ConvexHull(points).vertices].ravel().tolist(), fill=1)
    except (QhullError, ValueError):  # No walls, or all in one line.
        return np.zeros_like(walls)
    return np.array(picture)
