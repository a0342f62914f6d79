"""Which ground is indoors. Ceilings cannot tell, since many models have none, so walls do."""

import numpy as np
from scipy import ndimage

WIDEST_DOOR = 2.0
"""A wider gap in the outer wall is an open side. Doors under a lintel close at any width."""

_WALLED_SHARE = 0.65
"""Ground around a building has wall along half its outline; a room with a side missing, three quarters."""

_COARSE = 2


def indoors(ground: np.ndarray, walls: np.ndarray, roof: np.ndarray, resolution: float) -> np.ndarray:
    """The cells that `walls` enclose, along with the ground of rooms that lack a side."""
    rows, columns = ground.shape
    radius = WIDEST_DOOR / 2 / (resolution * _COARSE)
    margin = int(radius) + 2
    ground, walls, roof = (np.pad(_coarsen(cells), margin) for cells in (ground, walls, roof))
    # Outside is all that a disc too wide for a door sweeps, rolling in from afar.
    regions, _ = ndimage.label(ndimage.distance_transform_edt(~walls) > radius)
    swept = ndimage.distance_transform_edt(regions != regions[0, 0]) <= radius
    inside = ~swept | _open_rooms(swept & ground, swept, roof, margin // 3)
    inside = inside[margin:-margin, margin:-margin]
    return inside.repeat(_COARSE, 0).repeat(_COARSE, 1)[:rows, :columns]


def _coarsen(cells: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter(cells, _COARSE, origin=-1)[::_COARSE, ::_COARSE]


def _open_rooms(ground: np.ndarray, swept: np.ndarray, roof: np.ndarray, slack: int) -> np.ndarray:
    """The patches of swept ground that are bounded mostly by walls, and not by their own edge."""
    patches, count = ndimage.label(ground)
    outline = ground & ~ndimage.binary_erosion(ground)
    walled = ndimage.binary_dilation(~swept)
    length = np.bincount(patches[outline], minlength=count + 1)
    along_walls = np.bincount(patches[outline & walled], minlength=count + 1)
    has_width = np.bincount(patches[ndimage.minimum_filter(ground, 2 * slack + 1)], minlength=count + 1) > 0
    # So is the yard of a U-shaped house, but that has no roof and is smaller than the house.
    area = np.bincount(patches[ground], minlength=count + 1)
    is_roofed = np.bincount(patches[ground & roof], minlength=count + 1) > area / 2
    is_room = (along_walls > _WALLED_SHARE * length) & (is_roofed | (area > np.count_nonzero(~swept)))
    return (is_room & has_width)[patches]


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
