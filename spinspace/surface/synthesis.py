"""The panorama that the surface predicts at any pose, painted from the nearest views."""

import numpy as np

from ..jit import f32, helper, inner, kernel
from .layers import MASKED, NEUTRAL
from .match import TABLES
from .views import Views, views_around
from .warp import AREA, GROWTH, QUALITY, SIDE, UU, UV, VU, VV, U, V, warp


@kernel
def synthesize(views: Views, poses: np.ndarray, starts: np.ndarray, shrink: int) -> np.ndarray:
    """`(n, h / shrink, w / shrink, 3)` of brightness and colour. `starts` are places near the poses."""
    level = views.fine
    height, width = level.grid.shape[1] * AREA // level.width // shrink, level.width // shrink
    images = np.empty((len(poses), height, width, 3), np.float32)
    canvas, tables = np.empty((height + 2, width + 2, 4), np.float32), np.empty(1, TABLES)
    for n in range(len(poses)):
        canvas[:] = 0
        for place in views_around(views, starts[n], poses[n], 2):
            origin = views.poses[place]
            warp(level.grid, level.planes[place], level.width, origin, poses[n], tables[0]["warps"])
            closeness = 1 / ((origin[0] - poses[n, 0]) ** 2 + (origin[1] - poses[n, 1]) ** 2 + 0.003)
            _paint(views, place, tables, f32(closeness), shrink, canvas)
        _develop(canvas, images[n])
    return images


@helper
def _paint(
    views: Views, place: int, tables: np.ndarray, closeness: float, shrink: int, canvas: np.ndarray
) -> None:
    """Drop a warped view on the canvas pixel by pixel, or on a small canvas four pixels at a time."""
    at, patches, colours = tables[0]["warps"], views.fine.patches[place], views.colour[place]
    columns, width = views.fine.width // SIDE, f32(canvas.shape[1] - 2)
    dab, scale = min(shrink, 2), f32(1 / shrink)
    for i in range(patches.shape[1]):
        # A patch that other views confirm outweighs one that only this view saw, such as a person.
        weight = (
            closeness
            * (f32(views.fine.planes[place, QUALITY, i]) + f32(24))
            * min(at[GROWTH, i], f32(2)) ** 2
        )
        row, column = divmod(i, columns)
        for top in range(0, SIDE, dab):
            for side in range(0, SIDE, dab):
                corner = top * SIDE + side
                a, b = patches[corner, i], patches[corner + dab - 1, i]
                c, d = patches[corner + (dab - 1) * SIDE, i], patches[corner + (dab - 1) * (SIDE + 1), i]
                across, down = f32(side + (dab - SIDE) * 0.5), f32(top + (dab - SIDE) * 0.5)
                u = (at[U, i] + at[UU, i] * across + at[UV, i] * down) * scale
                v = (at[V, i] + at[VU, i] * across + at[VV, i] * down) * scale + f32(0.5)
                if min(min(a, b), min(c, d)) != MASKED and 0 <= v < canvas.shape[0] - 1:
                    y, x = 2 * row + (top >> 1), 2 * column + (side >> 1)
                    paint = (
                        f32(a + b + c + d) * f32(0.25),
                        f32(colours[y, x, 0]),
                        f32(colours[y, x, 1]),
                        f32(1),
                    )
                    _dab(canvas, u - width * np.floor(u / width) + f32(0.5), v, paint, weight)


@inner
def _dab(
    canvas: np.ndarray, u: float, v: float, paint: tuple[float, float, float, float], weight: float
) -> None:
    column, row = np.uint32(u), np.uint32(v)
    right, down = u - f32(column), v - f32(row)
    for i in range(2):
        for j in range(2):
            share = weight * (down if i else f32(1) - down) * (right if j else f32(1) - right)
            for channel in range(4):
                canvas[np.uint32(row + i), np.uint32(column + j), channel] += share * paint[channel]


@inner
def _develop(canvas: np.ndarray, image: np.ndarray) -> None:
    """Divide by the weights, and fill what no view saw from the pixel above or below."""
    height, width = image.shape[:2]
    for row in range(len(canvas)):
        for channel in range(4):
            canvas[row, 1, channel] += canvas[row, width + 1, channel]
            canvas[row, width, channel] += canvas[row, 0, channel]
    for column in range(1, width + 1):
        source = 1
        while source <= height and canvas[source, column, 3] <= 0:
            source += 1
        for row in range(height):
            if canvas[row + 1, column, 3] > 0:
                source = row + 1
            for channel in range(3):
                painted = (
                    canvas[source, column, channel] / canvas[source, column, 3]
                    if source <= height
                    else NEUTRAL
                )
                image[row, column - 1, channel] = painted
