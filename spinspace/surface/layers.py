"""A panorama as the layers that the localizer works on: brightness, and colour at half the size."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..jit import f32, helper, inner, kernel
from .warp import AREA, MAX_PATCHES

_FEWEST_PIXELS = 6400
MIN_SIZE = (4, 16)
MAX_IMAGE_PIXELS = 64_000_000
MASKED = 0  # Brightness runs from 1, so that 0 can mark a pixel that must not be used.
NEUTRAL = 128
DARK = 12.0  # Added to brightness in ratios, to keep them calm where it is near zero.
COLOUR_SCALE = 100.0


class Layers(NamedTuple):
    brightness: np.ndarray  # (h, w) uint8
    colour: np.ndarray  # (h / 2, w / 2, 2) uint8: red and blue less brightness, over brightness


def working_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """The `(h, w)` at which panoramas of this size are compared: from 6,400 to about 9,500 pixels."""
    if shape[0] < MIN_SIZE[0] or shape[1] < MIN_SIZE[1]:
        raise InputError(f"a panorama of {shape[1]} x {shape[0]} is too small: the least is 16 x 4")
    pixels = shape[0] * shape[1]
    if pixels > MAX_IMAGE_PIXELS:
        raise InputError(
            f"a panorama of {shape[1]} x {shape[0]} is past the limit of {MAX_IMAGE_PIXELS:,} pixels"
        )
    scale = math.sqrt(min(max(pixels, _FEWEST_PIXELS), MAX_PATCHES * AREA) / pixels)
    height = 8 * min(max(round(shape[0] * scale / 8), 3), 9)
    return height, 8 * min(max(round(shape[1] * scale / 8), 10), MAX_PATCHES * AREA // height // 8)


def layers_of(image: np.ndarray, mask: np.ndarray | None, shape: tuple[int, int]) -> Layers:
    """The layers of a checked panorama, at the working `shape`."""
    if image.ndim == 2:
        image = np.repeat(image[..., None], 3, axis=2)
    if image.shape[:2] != shape:
        image = resize(image, shape)
        mask = None if mask is None else resize(mask * np.uint8(255), shape) > 250
    if not image.flags.writeable:
        image = image.copy()  # Numba would compile every kernel again for read-only arrays.
    layers = Layers(*_split(image))
    if mask is not None:
        _blank_masked(layers, np.array(mask))
    return layers


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    from PIL import Image

    return np.array(Image.fromarray(image).resize(shape[::-1], Image.Resampling.BILINEAR))


def filled(brightness: np.ndarray) -> np.ndarray:
    """Masked pixels at their row's mean, so that an eigenspace spends little on the mask's edges."""
    seen = np.maximum((brightness != MASKED).sum(axis=-1, keepdims=True), 1)
    means = (brightness.sum(axis=-1, keepdims=True) // seen).astype(np.uint8)
    return np.where(brightness == MASKED, means, brightness)


def to_rgb(brightness: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """The inverse of the split, for `(h, w)` brightness and `(h, w, 2)` colour; floats from 0 to 255."""
    red, blue = np.moveaxis((colour - NEUTRAL) / COLOUR_SCALE * (brightness[..., None] + DARK), -1, 0)
    green = -(0.299 * red + 0.114 * blue) / 0.587
    return np.clip(brightness[..., None] + np.stack([red, green, blue], axis=-1), 0, 255)


@kernel
def halve(brightness: np.ndarray) -> np.ndarray:
    """Brightness at half the size, masked where any of a pixel's four was."""
    half = np.empty((brightness.shape[0] // 2, brightness.shape[1] // 2), np.uint8)
    for row in range(len(half)):
        for j in range(half.shape[1]):
            a, b = brightness[2 * row, 2 * j], brightness[2 * row, 2 * j + 1]
            c, d = brightness[2 * row + 1, 2 * j], brightness[2 * row + 1, 2 * j + 1]
            half[row, j] = (a + b + c + d + 2) >> 2 if min(min(a, b), min(c, d)) != MASKED else MASKED
    return half


@kernel
def _split(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width = image.shape[:2]
    planes = np.empty((3, height, width), np.float32)
    _to_planes(image.reshape(-1), planes[0].reshape(-1), planes[1].reshape(-1), planes[2].reshape(-1))
    halves = np.empty((3, height // 2, width // 2), np.float32)
    for plane in range(3):
        _mean_of_fours(planes[plane], halves[plane])
    colour = np.empty((height // 2, width // 2, 2), np.uint8)
    _to_colour(halves[0].reshape(-1), halves[1].reshape(-1), halves[2].reshape(-1), colour.reshape(-1))
    return _soften(planes[0]), colour


@inner
def _to_planes(rgb: np.ndarray, brightness: np.ndarray, red: np.ndarray, blue: np.ndarray) -> None:
    for i in range(len(brightness)):
        r, g, b = f32(rgb[3 * i]), f32(rgb[3 * i + 1]), f32(rgb[3 * i + 2])
        brightness[i] = f32(0.299) * r + f32(0.587) * g + f32(0.114) * b
        red[i], blue[i] = r, b


@inner
def _mean_of_fours(plane: np.ndarray, half: np.ndarray) -> None:
    for row in range(half.shape[0]):
        upper, lower, out = plane[2 * row], plane[2 * row + 1], half[row]
        for j in range(len(out)):
            out[j] = f32(0.25) * (upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1])


@inner
def _to_colour(brightness: np.ndarray, red: np.ndarray, blue: np.ndarray, colour: np.ndarray) -> None:
    for i in range(len(brightness)):
        scale = f32(COLOUR_SCALE) / (brightness[i] + f32(DARK))
        colour[2 * i] = _to_byte((red[i] - brightness[i]) * scale + f32(NEUTRAL))
        colour[2 * i + 1] = _to_byte((blue[i] - brightness[i]) * scale + f32(NEUTRAL))


@inner
def _to_byte(value: float) -> np.uint8:
    return np.uint8(np.int32(min(max(value + f32(0.5), f32(1)), f32(255))))


@helper
def _soften(plane: np.ndarray) -> np.ndarray:
    """A slight blur, without which interpolating between pixels would bias the pose."""
    height, width = plane.shape
    out = np.empty((height, width), np.uint8)
    line = np.empty(width + 2, np.float32)
    side, middle = f32(0.17), f32(0.66)
    for row in range(height):
        above, here, below, target = (
            plane[max(row - 1, 0)],
            plane[row],
            plane[min(row + 1, height - 1)],
            out[row],
        )
        for j in range(width):
            line[j + 1] = middle * here[j] + side * (above[j] + below[j])
        line[0], line[width + 1] = line[width], line[1]
        for j in range(width):
            target[j] = _to_byte(middle * line[j + 1] + side * (line[j] + line[j + 2]))
    return out


@kernel
def _blank_masked(layers: Layers, mask: np.ndarray) -> None:
    """Mark the masked pixels, and those that the blur has mixed with them."""
    height, width = mask.shape
    for row in range(height):
        for column in range(width):
            if mask[row, column]:
                continue
            layers.colour[row // 2, column // 2] = NEUTRAL
            for down in range(-1, 2):
                for right in range(-1, 2):
                    layers.brightness[min(max(row + down, 0), height - 1), (column + right) % width] = MASKED
