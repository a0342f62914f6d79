"""What the sensor does to the rendered light: blur, gain and noise, and then bytes."""

import math
from typing import Any

import numpy as np

from .render.model import LABEL_BITS
from .simd import LANES, Memory, Value, fma, kernel, lane_numbers, least, vectorised, where

# The sum of a hash's four bytes is near enough Gaussian, with this mean and standard deviation.
_BYTES_MEAN, _BYTES_DEVIATION = 510.0, math.sqrt(4 * (256**2 - 1) / 12)


def _hashed(number: Value) -> Value:
    """Chris Wellons's `lowbias32`, which is in the public domain."""
    number = (number ^ (number >> 16)) * 0x7FEB352D
    number = (number ^ (number >> 15)) * (0x846CA68B - (1 << 32))
    return number ^ (number >> 16)


def _gaussian(bits: Value) -> Value:
    pairs = (bits & 0x00FF00FF) + ((bits >> 8) & 0x00FF00FF)
    return (((pairs & 0xFFFF) + (pairs >> 16)) - _BYTES_MEAN) * (1 / _BYTES_DEVIATION)


@vectorised
def _develop_run(image: Memory, gains: Memory, outputs: Any, sensor: Any, width: Value, at: Any) -> None:
    (rgb, ranges, labels), (roll, gain, noise, seed), (row, column) = outputs, sensor, at
    source = least(lane_numbers() + column, width - 1) - roll
    *colour, mark = image.gather((where(source < 0, source + width, source) + row * width) * 4, 4)
    first = row * width + column
    gains_here = gains.load(first)
    usable = gains_here > 0
    counter = _hashed(lane_numbers() + first) + seed
    levels = [
        fma(value, gains_here * gain, fma(_gaussian(_hashed(counter ^ (channel << 30))), noise, 0.5))
        for channel, value in enumerate(colour[:2])
    ]
    levels.append(fma(colour[2], gains_here * gain, fma(_gaussian(_hashed(~counter)), noise, 0.5)))
    rgb.store(first * 3, *(where(usable, level.clip(0.0, 255.0), 0.0).to_int() for level in levels))
    label_mask = (1 << LABEL_BITS) - 1
    ranges.store(first, where(usable & (mark > 0), (mark.as_int() & ~label_mask).as_float(), math.inf))
    labels.store(first, where(usable, mark.as_int() & label_mask, (-gains_here).to_int()))


@kernel
def _develop(image: Any, gains: Any, outputs: Any, sensor: tuple[int, float, float, int]) -> None:
    # A row's last run spills into the next row, which then overwrites it, or into the outputs' spare end.
    for row in range(image.shape[0]):
        for column in range(0, image.shape[1], LANES):
            _develop_run(image, gains, outputs, sensor, image.shape[1], (row, column))


class Film:
    """Turns rendered images of one shape into colour, range and labels.

    `gains` multiplies each pixel. Where it is not positive the pixel is masked, and gets minus it as a label.
    """

    def __init__(self, gains: np.ndarray, noise: float) -> None:
        self._gains = np.append(gains, np.zeros(LANES)).astype(np.float32)
        self._shape, self._noise = gains.shape, noise

    def develop(self, image: np.ndarray, roll: int, gain: float, seed: int) -> tuple[np.ndarray, ...]:
        """The outputs for an image that is still to be rolled by `roll` columns."""
        size, shape = len(self._gains), self._shape
        rgb, ranges, labels = (
            np.empty(size * 3, np.uint8),
            np.empty(size, np.float32),
            np.empty(size, np.uint8),
        )
        _develop(image, self._gains, (rgb, ranges, labels), (roll, gain, self._noise, seed))
        return (
            rgb[: -3 * LANES].reshape(*shape, 3),
            ranges[:-LANES].reshape(shape),
            labels[:-LANES].reshape(shape),
        )
