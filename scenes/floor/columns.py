"""Every surface that a vertical line meets, for a grid of such lines."""

from typing import NamedTuple

import numpy as np

from spinspace.jit import compiled

_MOST_HITS = 64  # For each column, on average. Past that the file is no building, and the rest is skipped.


class Hits(NamedTuple):
    """Sorted by column and then by height."""

    cell: np.ndarray
    z: np.ndarray
    face: np.ndarray
    weights: np.ndarray  # Of the face's second and third corners.
    xy: np.ndarray


@compiled()
def _pierce(points: np.ndarray, faces: np.ndarray, rows: int, columns: int, found: np.ndarray) -> int:
    count = 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        bx, by, cx, cy = points[b, 0] - x, points[b, 1] - y, points[c, 0] - x, points[c, 1] - y
        area = bx * cy - by * cx
        west, east = max(x + min(0.0, min(bx, cx)), 0.0), min(x + max(0.0, max(bx, cx)), columns - 1.0)
        south, north = max(y + min(0.0, min(by, cy)), 0.0), min(y + max(0.0, max(by, cy)), rows - 1.0)
        if abs(area) < 1e-12 or west > east or south > north:
            continue
        for row in range(int(south), int(north) + 1):
            for column in range(int(west), int(east) + 1):
                u = ((column - x) * cy - (row - y) * cx) / area
                v = (bx * (row - y) - by * (column - x)) / area
                if u >= -1e-9 and v >= -1e-9 and u + v <= 1 + 1e-9:
                    if count == len(found):
                        return count
                    found[count, 0], found[count, 2] = row * columns + column, face
                    found[count, 1] = z + u * (points[b, 2] - z) + v * (points[c, 2] - z)
                    found[count, 3], found[count, 4] = u, v
                    count += 1
    return count


def pierce(
    vertices: np.ndarray, faces: np.ndarray, corner: np.ndarray, step: float, shape: tuple[int, int]
) -> Hits:
    """The hits of lines through the centres of square cells, whose grid starts at `corner`."""
    first = np.asarray(corner, float) + step / 2
    points = (vertices - np.append(first, 0)) / (step, step, 1)
    found = np.empty((min(_MOST_HITS * shape[0] * shape[1], 12_000_000), 5))
    found = found[: _pierce(np.ascontiguousarray(points), np.ascontiguousarray(faces), *shape, found)]
    found = found[np.lexsort((found[:, 1], found[:, 0]))]
    cell, z, face = found[:, :3].T
    xy = first + step * np.stack([cell % shape[1], cell // shape[1]], axis=1)
    return Hits(cell.astype(np.int64), z, face.astype(np.int64), found[:, 3:], xy)


def cover(
    low: np.ndarray, high: np.ndarray, cells: int, finest: float = 0.0
) -> tuple[float, tuple[int, int]]:
    """The step and shape of a grid of about this many cells over a rectangle."""
    width, depth = (float(side) for side in np.maximum(high - low, 1e-9))
    step = max((width * depth / cells) ** 0.5, max(width, depth) / (20 * cells**0.5), finest)
    return step, (int(depth / step) + 1, int(width / step) + 1)
