"""What is done to a query's pixels before the localizer sees it."""

import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from spinspace.panorama import grey

from .settings import Condition

BARS = 6
_CANVAS, _CUT_WIDTH = 1024, 640


def disturb(image: np.ndarray, condition: Condition, rng: np.random.Generator) -> np.ndarray:
    """The panorama with the condition's brightness, occlusion and noise, in that order."""
    if condition.brightness != 1:
        image = _as_pixels(image * float(condition.brightness))
    if condition.occlusion:
        image = occlude(image, condition.occlusion, rng)
    if condition.noise:
        image = _as_pixels(image + rng.normal(0, condition.noise, image.shape))
    return image


def occlude(
    image: np.ndarray, share: float, rng: np.random.Generator, cover: np.ndarray | None = None
) -> np.ndarray:
    """Six vertical bars at random places replace `share` of the columns with those of an unrelated image."""
    cover = unrelated_image(image.shape, rng) if cover is None else cover
    columns, result = bar_columns(image.shape[1], share, rng), image.copy()
    result[:, columns] = cover[:, columns]
    return result


def bar_columns(width: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Which columns the bars cover. They are equally wide, and do not touch while there is room."""
    covered = round(share * width)
    spare = width - covered
    gaps_before = np.sort(rng.choice(max(spare, 1), BARS, replace=spare < BARS))
    columns = np.zeros(width, bool)
    columns[np.arange(covered) + gaps_before[np.arange(covered) * BARS // max(covered, 1)]] = True
    return np.roll(columns, rng.integers(width))


def unrelated_image(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A random cut from a picture that shows no place, in this shape, grey or in colour."""
    height, width = shape[:2]
    cut_height = min(_CUT_WIDTH * height / width, _CANVAS)
    left, top = rng.uniform(0, (_CANVAS - _CUT_WIDTH, _CANVAS - cut_height))
    box = (left, top, left + _CUT_WIDTH, top + cut_height)
    cut = np.asarray(_dead_leaves().resize((width, height), Image.Resampling.BILINEAR, box))
    return cut if len(shape) == 3 else _as_pixels(grey(cut))


@cache
def _dead_leaves() -> Image.Image:
    """Overlapping shapes of every size, which have the edges and the spectrum of a photograph."""
    rng, count = np.random.default_rng(0), 12_000
    picture = Image.new("RGB", (_CANVAS, _CANVAS), (128, 128, 128))
    draw = ImageDraw.Draw(picture)
    centres = rng.uniform(0, _CANVAS, (count, 2))
    radii = 5 * rng.uniform(0.008, 1, (count, 1)) ** -0.5 * rng.uniform(0.6, 1.6, (count, 2))
    colors = _as_pixels(rng.uniform(25, 230, (count, 1)) + rng.normal(0, 14, (count, 3)))
    for number, box in enumerate(np.hstack([centres - radii, centres + radii]).tolist()):
        (draw.ellipse if number % 2 else draw.rectangle)(box, tuple(colors[number].tolist()))
    return picture


def light_unevenly(image: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """A photo cannot be relit, so one side gets `amount` stops brighter and the other as much darker."""
    azimuth = np.linspace(0, math.tau, image.shape[1], endpoint=False) + rng.uniform(0, math.tau)
    gain = 2 ** (amount * np.cos(azimuth))
    return _as_pixels(image * (gain[:, None] if image.ndim == 3 else gain))


def _as_pixels(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)
