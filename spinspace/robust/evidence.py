"""How strongly an image speaks for a fitted pose, against its being from somewhere else or nowhere."""

import math

import numpy as np

from ..jit import f32, helper, inner, kernel
from ..surface.match import ENERGY, ERROR, GAIN, NOISE, TABLES, agreement, match
from ..surface.views import Views, views_around
from ..surface.warp import QUALITY, SIDE, U, V, warp
from .fit import landing_column

# Logistic weights of `measure`'s features, from scripts/calibrate_confidence.py.
COLOUR_WEIGHTS = np.array([151.6, 26.0, 69.4, -45.5, -30.5, -9.8])
GREY_WEIGHTS = np.array([235.5, 19.0, 57.1, -59.7, -21.5, -11.3])

_COUNT, _TEXTURE, _TINTED_TEXTURE, _TINT, _GAIN, _EXPECTED, _EXACT, _ATTAINABLE = range(8)
_FIELDS = 8


@kernel
def measure(views: Views, packed: np.ndarray, colour: np.ndarray, place: int, pose: np.ndarray) -> np.ndarray:
    """Features of how the two nearest views match the query, column by column. An empty `colour` means grey.

    For the pose: the agreement of the columns that are lit like the rest; how free of error the purest
    tenth of the columns are, as uncovered ones are in the right place; and the root of the share that
    matches almost exactly. Against it: the agreement of the best fifth of the columns, since look-alike
    places share a few; and the agreement that the views found within the survey. The last is 1.
    """
    level, tables = views.fine, np.empty(1, TABLES)
    sums = np.zeros((level.width // SIDE, _FIELDS), np.float32)
    for view in views_around(views, place, pose, 2):
        warp(level.grid, level.planes[view], level.width, views.poses[view], pose, tables[0]["warps"])
        match(level.patches[view], packed, tables)
        _add_view(tables, level.planes[view, QUALITY], views.colour[view], colour, sums)
    return _features(sums)


@inner
def _add_view(
    tables: np.ndarray, quality: np.ndarray, own: np.ndarray, colour: np.ndarray, sums: np.ndarray
) -> None:
    at, found = tables[0]["warps"], tables[0]["matches"]
    for row in range(len(own) // 2):
        for column in range(len(sums)):
            i = row * len(sums) + column
            energy, error = found[ENERGY, i], found[ERROR, i]
            if energy < 0:
                continue
            tint = _likeness(own, row, column, colour, at[U, i], at[V, i]) if len(colour) else f32(1)
            texture = agreement(energy, error)
            shares = (
                f32(1),
                texture,
                min(texture * tint, texture),
                tint,
                f32(2) * (found[GAIN, i] - f32(1)) / (found[GAIN, i] + f32(1)),  # nearly its logarithm
                f32(quality[i]) * f32(1 / 255),
                tint * max(energy - f32(8) * error, f32(0)) / (energy + f32(20) * error + NOISE),
                agreement(energy, f32(0)),
            )
            landing = landing_column(at[U, i], len(sums))
            for field in range(_FIELDS):
                sums[landing, field] += shares[field]


@inner
def _likeness(own: np.ndarray, row: int, column: int, colour: np.ndarray, u: float, v: float) -> float:
    """How alike a patch's colour and the query's at `(u, v)` are, from 0 to 1."""
    y = np.uint32(min(max(v * f32(0.5) - f32(0.5), f32(0)), f32(len(colour) - 2)))
    x = np.uint32(min(max(u * f32(0.5) - f32(0.5), f32(0)), f32(colour.shape[1] - 2)))
    apart = f32(0)
    for channel in range(2):
        difference = np.int32(0)
        for i in range(2):
            for j in range(2):
                difference += np.int32(colour[y + i, x + j, channel]) - np.int32(
                    own[2 * row + i, 2 * column + j, channel]
                )
        apart += f32(difference * difference) * f32(1 / 16)
    return f32(25) / (f32(25) + apart)


@helper
def _features(sums: np.ndarray) -> np.ndarray:
    columns = len(sums)
    usual_gain = weight = 0.0
    for column in range(columns):
        sure = max(sums[column, _TINTED_TEXTURE], 0) ** 2 + 1e-9
        usual_gain += sure * sums[column, _GAIN] / max(sums[column, _COUNT], 1)
        weight += sure
    features, runs, purities = np.zeros(6), np.zeros(columns), np.empty(columns)
    for column in range(columns):
        total = sums[column]
        share, odd_light = 1 / (total[_COUNT] + 2), total[_GAIN] / max(total[_COUNT], 1) - usual_gain / weight
        features[0] += max(total[_TEXTURE] * share, 0) / (1 + odd_light**2 / 0.01) / columns
        purities[column] = total[_TEXTURE] / (total[_ATTAINABLE] + 1) * total[_TINT] * share
        features[2] += total[_EXACT] * share / columns
        for beside in (column - 1, column, column, (column + 1) % columns):
            runs[beside] += 0.25 * total[_TINTED_TEXTURE] * share
        features[4] += total[_EXPECTED] * share / columns
    features[1], features[2] = _mean_of_best(purities, columns // 10), math.sqrt(features[2])
    features[3], features[5] = _mean_of_best(runs, columns // 5), 1
    return features


@inner
def _mean_of_best(values: np.ndarray, count: int) -> float:
    """It spoils `values`."""
    total = 0.0
    for _ in range(count):
        best = 0
        for n in range(len(values)):
            best = n if values[n] > values[best] else best
        total += values[best]
        values[best] = -1
    return total / count
