"""The description of a small panorama's columns that the global search compares."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..jit import f32, inner, kernel
from ..surface.layers import DARK, MASKED, NEUTRAL, Layers

COLUMN_LENGTH = 32
_KINDS = 7


@dataclass(frozen=True, eq=False)
class ColumnCode:
    """The principal axes of the columns' features in one map, partly whitened."""

    mean: np.ndarray  # (features,)
    axes: np.ndarray  # (features, COLUMN_LENGTH)
    colour_weight: float

    @classmethod
    def fit(cls, images: np.ndarray, in_colour: bool) -> Self:
        length = _KINDS * images.shape[1]
        samples = _features(images, np.zeros(length, np.float32), f32(in_colour)).reshape(-1, length)
        values, vectors = np.linalg.eigh(np.cov(samples.T))
        axes = (vectors * (values + 0.002) ** -0.3)[:, -COLUMN_LENGTH:]
        mean = samples.mean(axis=0)
        usual = np.median((((samples - mean) @ axes) ** 2).sum(axis=1))
        return cls(mean, (axes / math.sqrt(usual + 1e-3)).astype(np.float32, order="C"), float(in_colour))

    def describe(self, images: np.ndarray) -> np.ndarray:
        """`(n, rows, columns, 3)` as `(n, COLUMN_LENGTH, columns)`. All but plain ones near length 1."""
        return _along_axes(_features(images, self.mean, f32(self.colour_weight)), self.axes)


@kernel
def _along_axes(features: np.ndarray, axes: np.ndarray) -> np.ndarray:
    count, columns, length = features.shape
    described, line = (
        np.empty((count, COLUMN_LENGTH, columns), np.float32),
        np.empty(COLUMN_LENGTH, np.float32),
    )
    for n in range(count):
        for column in range(columns):
            line[:] = 0
            for feature in range(length):
                value = features[n, column, feature]
                for i in range(len(line)):
                    line[i] += value * axes[feature, i]
            energy = f32(0.05)
            for i in range(COLUMN_LENGTH):
                energy += line[i] * line[i]
            for i in range(COLUMN_LENGTH):
                described[n, i, column] = line[i] / np.sqrt(energy)
    return described


@kernel
def shrunk(layers: Layers) -> np.ndarray:
    """A query at a quarter of its size, `(rows, columns, 3)`, as soft as the surface's nodes are."""
    height, width = layers.colour.shape[:2]
    small = np.empty((height // 2, width // 2, 3), np.float32)
    fine = layers.brightness
    for row in range(len(small)):
        for column in range(small.shape[1]):
            brightness = red = blue = total = f32(0)
            for i in range(4):
                y = min(max(2 * row + i - 1, 0), height - 1)
                for j in range(4):
                    x = 2 * column + j - 1
                    x = width - 1 if x < 0 else 0 if x == width else x
                    a, b, c, d = (
                        fine[2 * y, 2 * x],
                        fine[2 * y, 2 * x + 1],
                        fine[2 * y + 1, 2 * x],
                        fine[2 * y + 1, 2 * x + 1],
                    )
                    weight = f32(
                        (3 if 0 < i < 3 else 1)
                        * (3 if 0 < j < 3 else 1)
                        * (min(min(a, b), min(c, d)) != MASKED)
                    )
                    brightness += weight * f32(a + b + c + d) * f32(0.25)
                    red, blue = red + weight * layers.colour[y, x, 0], blue + weight * layers.colour[y, x, 1]
                    total += weight
            share = 1 / total if total >= 20 else 0
            small[row, column, 0], small[row, column, 1], small[row, column, 2] = (
                share * brightness,
                share * red,
                share * blue,
            )
    return small


@kernel
def _features(images: np.ndarray, mean: np.ndarray, colour_weight: float) -> np.ndarray:
    """`(n, columns, features)` less the mean: steps of log brightness, colours and their steps."""
    count, rows, columns = images.shape[:3]
    features = np.zeros((count, columns, _KINDS * rows), np.float32)
    logs = np.empty((rows, columns), np.float32)
    for n in range(count):
        image = images[n]
        for row in range(rows):
            for column in range(columns):
                logs[row, column] = np.log(image[row, column, 0] + f32(DARK))
        for column in range(columns):
            level = seen = f32(0)
            for row in range(rows):
                if image[row, column, 0] != MASKED:
                    level, seen = level + logs[row, column], seen + f32(1)
            for row in range(rows):
                if image[row, column, 0] == MASKED:
                    continue
                below, right = min(row + 1, rows - 1), (column + 1) % columns
                below = row if image[below, column, 0] == MASKED else below
                right = column if image[row, right, 0] == MASKED else right
                red, blue = image[row, column, 1], image[row, column, 2]
                values = (
                    _saturated(logs[below, column] - logs[row, column], 0.12, 1.0),
                    _saturated(logs[row, right] - logs[row, column], 0.12, 0.7),
                    _saturated(logs[row, column] - level / seen, 0.3, 0.8),
                    _saturated(red - f32(NEUTRAL), 12.0, 0.5) * colour_weight,
                    _saturated(blue - f32(NEUTRAL), 12.0, 0.5) * colour_weight,
                    _saturated(image[below, column, 1] - red, 3.0, 0.7) * colour_weight,
                    _saturated(image[below, column, 2] - blue, 3.0, 0.7) * colour_weight,
                )
                for kind in range(_KINDS):
                    features[n, column, row * _KINDS + kind] = values[kind] - mean[row * _KINDS + kind]
    return features


@inner
def _saturated(value: float, knee: float, limit: float) -> float:
    return f32(limit) * value / np.sqrt(value * value + f32(knee * knee))
