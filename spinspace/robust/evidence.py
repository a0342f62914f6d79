"""How strongly an image speaks for a fitted pose, against its being from somewhere else or nowhere."""

import math

import numpy as np

from ..jit import f32, helper, inner, kernel
from ..surface.match import ENERGY, ERROR, GAIN, TABLES, agreement, match
from ..surface.views import Views, views_around
from ..surface.warp import SIDE, U, V, warp
from .fit import landing_column

# Logistic weights of `measure`'s features, from scripts/calibrate_confidence.py.
COLOUR_WEIGHTS = np.array([76.6, 58.0, 59.5, -7.1, -14.3])
GREY_WEIGHTS = np.array([64.9, 17.8, 133.1, -27.8, -15.2])

_COUNT, _TEXTURE, _TINTED_TEXTURE, _TINT, _GAIN, _GAIN_SQUARED = range(6)


@kernel
def measure(views: Views, packed: np.ndarray, colour: np.ndarray, place: int, pose: np.ndarray) -> np.ndarray:
    """Features of how the two nearest views match the query, column by column. An empty `colour` means grey.

    They are: the root of the textures' agreement where colours agree too; the share of columns alike
    in colour and shading; the agreement of columns that are lit like the rest; the agreement of the
    best fifth of the columns, which counts against, since look-alike places share a few; and 1.
    """
    level, tables = views.fine, np.empty(1, TABLES)
    sums = np.zeros((level.width // SIDE, 6), np.float32)
    for view in views_around(views, place, pose, 2):
        warp(level.grid, level.planes[view], level.width, views.poses[view], pose, tables[0]["warps"])
        match(level.patches[view], packed, tables)
        _add_view(tables, views.colour[view], colour, sums)
    return _features(sums)


@inner
def _add_view(tables: np.ndarray, own: np.ndarray, colour: np.ndarray, sums: np.ndarray) -> None:
    at, found = tables[0]["warps"], tables[0]["matches"]
    for row in range(len(own) // 2):
        for column in range(len(sums)):
            i = row * len(sums) + column
            if found[ENERGY, i] < 0:
                continue
            tint = _likeness(own, row, column, colour, at[U, i], at[V, i]) if len(colour) else f32(1)
            texture = agreement(found[ENERGY, i], found[ERROR, i])
            gain = f32(2) * (found[GAIN, i] - f32(1)) / (found[GAIN, i] + f32(1))  # nearly its logarithm
            shares = f32(1), texture, min(texture * tint, texture), tint, gain, gain * gain
            landing = landing_column(at[U, i], len(sums))
            for field in range(6):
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
    features, runs = np.zeros(5), np.zeros(columns)
    for column in range(columns):
        total = sums[column]
        count, share = max(total[_COUNT], 1), 1 / (total[_COUNT] + 2)
        gain = total[_GAIN] / count
        uneven = max(total[_GAIN_SQUARED] / count - gain * gain, 0)
        features[0] += max(total[_TINTED_TEXTURE] * share, 0) / columns
        features[1] += (total[_TINT] * share / (1 + uneven / 0.01)) ** 4 / columns
        features[2] += (
            max(total[_TEXTURE] * share, 0) / (1 + (gain - usual_gain / weight) ** 2 / 0.01) / columns
        )
        for beside in (column - 1, column, column, (column + 1) % columns):
            runs[beside] += 0.25 * total[_TINTED_TEXTURE] * share
    for _ in range(columns // 5):
        best = 0
        for column in range(columns):
            best = column if runs[column] > runs[best] else best
        features[3] += runs[best] / (columns // 5)
        runs[best] = -1
    features[0], features[4] = math.sqrt(features[0]), 1
    return features
