"""The shadow that triangles cast straight down on a grid. No cell that they touch is missed."""

import math

import numpy as np

from spinspace.jit import compiled

SUBCELLS = 255


@compiled()
def _clip(polygon: np.ndarray, count: int, axis: int, limit: float, side: float, out: np.ndarray) -> int:
    """Write the part of a convex polygon where `side * (point[axis] - limit) >= 0` to `out`."""
    kept = 0
    for i in range(count):
        j = i + 1 if i + 1 < count else 0
        here, there = side * (polygon[i, axis] - limit), side * (polygon[j, axis] - limit)
        if here >= 0:
            for k in range(3):
                out[kept, k] = polygon[i, k]
            kept += 1
        if here * there < 0:
            for k in range(3):
                out[kept, k] = polygon[i, k] + (polygon[j, k] - polygon[i, k]) * here / (here - there)
            kept += 1
    return kept


@compiled()
def _span(polygon: np.ndarray, count: int, axis: int) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for i in range(count):
        low, high = min(low, polygon[i, axis]), max(high, polygon[i, axis])
    return low, high


@compiled()
def _mark(points: np.ndarray, faces: np.ndarray, low: float, high: float, boxes: np.ndarray) -> None:
    rows, columns = boxes.shape[:2]
    slab, strip, scratch = np.empty((16, 3)), np.empty((16, 3)), np.empty((16, 3))
    x, y, z, three = int(0.0), int(1.0), int(2.0), int(3.0)  # Literals would each compile a kernel.
    for face in range(len(faces)):
        for i in range(3):
            for k in range(3):
                slab[i, k] = points[faces[face, i], k]
        count = _clip(scratch, _clip(slab, three, z, low, 1.0, scratch), z, high, -1.0, slab)
        south, north = _span(slab, count, y)
        if north < 0 or south >= rows:
            continue
        for row in range(int(max(south, 0.0)), int(min(north, rows - 1.0)) + 1):
            kept = _clip(scratch, _clip(slab, count, y, row + 0.0, 1.0, scratch), y, row + 1.0, -1.0, strip)
            west, east = _span(strip, kept, x)
            if east < 0 or west >= columns:
                continue
            for column in range(int(max(west, 0.0)), int(min(east, columns - 1.0)) + 1):
                reach = (column + 1 - west, east - column, row + 1 - south, north - row)
                for k in range(4):
                    steps = min(int(min(reach[k], 1.0) * SUBCELLS) + 1, SUBCELLS)
                    boxes[row, column, k] = max(boxes[row, column, k], steps)


def shadow(
    points: np.ndarray, faces: np.ndarray, low: float, high: float, shape: tuple[int, int]
) -> np.ndarray:
    """What lies between the heights `low` and `high` over each cell, as a box `(rows, columns, 4)`.

    The x and y of `points` are in cells. A box is how far it reaches towards -x, +x, -y and +y, each
    from the cell's opposite side, in `SUBCELLS` steps. It is all zeros in an empty cell.
    """
    boxes = np.zeros((*shape, 4), np.uint8)
    _mark(points, np.ascontiguousarray(faces), float(low), float(high), boxes)
    return boxes


@compiled()
def _clear_around(
    boxes: np.ndarray, rows: np.ndarray, columns: np.ndarray, radius: float, fits: np.ndarray
) -> None:
    window = int(radius) + 1
    for i in range(len(rows)):
        row, column = rows[i], columns[i]
        west, east = column + 1 - boxes[row, column, 0] / SUBCELLS, column + boxes[row, column, 1] / SUBCELLS
        south, north = row + 1 - boxes[row, column, 2] / SUBCELLS, row + boxes[row, column, 3] / SUBCELLS
        for r in range(max(row - window, 0), min(row + window + 1, fits.shape[0])):
            dy = max(max(south - (r + 1), r - north), 0.0)
            for c in range(max(column - window, 0), min(column + window + 1, fits.shape[1])):
                dx = max(max(west - (c + 1), c - east), 0.0)
                if dx * dx + dy * dy < radius * radius:
                    fits[r, c] = False


def disc_fits(free: np.ndarray, boxes: np.ndarray, radius: float) -> np.ndarray:
    """The free cells on every point of which a disc, of `radius` cells, touches none of the boxes."""
    from scipy import ndimage

    fits = free.copy()
    rim = ndimage.maximum_filter(free, 5) & ~free
    rows, columns = (np.ascontiguousarray(index) for index in np.nonzero(rim))
    _clear_around(boxes, rows, columns, float(radius), fits)
    return fits
