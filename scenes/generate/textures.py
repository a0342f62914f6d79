"""Small procedural textures. Grey ones take their colour from the paint; all are shared between buildings."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..mesh import Material

SIZE = 64
INKS = (
    (168, 52, 44), (38, 72, 128), (222, 184, 76), (52, 104, 78), (226, 220, 204),
    (44, 44, 50), (204, 116, 58), (104, 148, 176), (120, 74, 104), (150, 124, 92),
)  # fmt: skip


def _material(image: np.ndarray, lit: bool = True) -> Material:
    """From values in 0..1, grey or in colour."""
    pixels = np.atleast_3d(image) * np.full(3, 255)
    return Material(pixels.clip(0, 255).astype(np.uint8), lit=lit)


def _noise(seed: int, across: float, down: float, size: int = SIZE) -> np.ndarray:
    """Noise of unit variance that tiles, blurred over this many texels each way."""
    white = np.random.default_rng(seed).standard_normal((size, size))
    blur = np.exp(-20 * ((np.fft.fftfreq(size)[:, None] * down) ** 2 + (np.fft.rfftfreq(size) * across) ** 2))
    field = np.fft.irfft2(np.fft.rfft2(white) * blur)
    return (field - field.mean()) / field.std()


def _blocks(seed: int, rows: int, columns: int, spread: float, joint: float, stagger: int = 0) -> np.ndarray:
    """Tiles, planks or bricks, each of its own tone, with each row `stagger` texels on from the last."""
    size = 2 * SIZE
    down, across = np.indices((size, size))
    row, height, width = down * rows // size, size // rows, size // columns
    across = (across + row * stagger) % size
    tones = 1 - spread * np.random.default_rng(seed).random((rows, columns))
    return np.where((down % height == 0) | (across % width == 0), joint, tones[row, across // width])


@cache
def surface(name: str) -> Material:
    """A grey texture that tiles."""
    fine, cloudy = _noise(1, 0.6, 0.6, 2 * SIZE), _noise(2, 9, 9, 2 * SIZE)
    recipes = {
        "planks": lambda: _blocks(3, 16, 2, 0.22, 0.68, 27) + 0.03 * _noise(4, 9, 0.5, 2 * SIZE),
        "tiles": lambda: _blocks(5, 4, 4, 0.1, 0.68) + 0.012 * cloudy,
        "stone": lambda: _blocks(6, 4, 2, 0.2, 0.62, 32) + 0.025 * cloudy + 0.02 * fine,
        "bricks": lambda: _blocks(7, 16, 4, 0.35, 1.0, 16) - 0.04 + 0.03 * fine,
        "carpet": lambda: _blocks(8, 4, 4, 0.07, 0.94) - 0.06 + 0.035 * fine,
        "ceiling": lambda: _blocks(9, 4, 4, 0.03, 0.78) + 0.008 * fine,
        "wood": lambda: 0.88 + 0.05 * _noise(10, 12, 0.7),
        "cloth": lambda: 0.9 + 0.035 * _noise(11, 0.7, 0.7) + 0.02 * _noise(12, 6, 6),
        "leaves": lambda: 0.7 + 0.2 * _noise(13, 1.6, 2.4),
        "ribs": lambda: np.tile(0.85 + 0.15 * np.sin(np.arange(SIZE) * np.pi / 4), (SIZE, 1)),
    }
    return _material(recipes[name]())


@cache
def wall(finish: str) -> Material:
    """A wall from ceiling to floor, with its skirting board and the shade under the ceiling."""
    size = 2 * SIZE
    image = 0.96 + 0.008 * _noise(14, 10, 10, size) + 0.006 * _noise(15, 0.6, 0.6, size)
    if finish == "striped":
        image *= 1 - 0.1 * (np.arange(size) // 4 % 2)
    elif finish == "panelled":
        image[82:] *= 0.74
        image[82:, ::16] *= 0.8
        image[80:82] *= 0.55
    elif finish == "tiled":
        image[48:] *= _blocks(16, 16, 16, 0.08, 0.76)[48:]
    image *= np.interp(np.arange(size), (0, 14), (0.86, 1))[:, None]
    image[-5:-1] *= 0.55
    return _material(image)


@cache
def fronts(columns: int, rows: int) -> Material:
    """The doors or drawers of a cupboard, with their handles."""
    image = 0.93 + 0.025 * _noise(17, 0.8, 12)
    width, height = SIZE // columns, SIZE // rows
    for row in range(rows):
        for column in range(columns):
            front = image[row * height : (row + 1) * height, column * width : (column + 1) * width]
            front[0] = front[:, 0] = 0.45
            if rows > 1:
                front[height // 3, width // 3 : -width // 3] = 0.2
            else:
                front[28:36, 3 if column % 2 else -3] = 0.2
    return _material(image)


@cache
def door() -> Material:
    image = 0.9 + 0.04 * _noise(18, 0.8, 14)
    image[:2] = image[:, :4] = image[:, -4:] = 0.55
    image[32:34, 47:57] = 0.15
    image[-5:] *= 0.75
    return _material(image)


@cache
def books(variant: int) -> Material:
    """Five shelves of books and files."""
    rng, size = np.random.default_rng([19, variant]), 2 * SIZE
    image = np.full((size, size, 3), (0.2, 0.16, 0.13))
    for floor in range(24, size, 25):
        left = 4
        while left < size:
            ink, height, run = np.array(INKS[rng.integers(len(INKS))]) / 255, *rng.integers((13, 2), (20, 7))
            for width in rng.integers(3, 7, run):
                tone = rng.uniform(0.65, 1.1)
                image[floor - height - rng.integers(3) : floor, left : left + width] = ink * tone
                left += width
            left += rng.choice((0, 0, 3, 18))
        image[floor : floor + 3] = 0.7, 0.6, 0.46
    image[:2] = image[:, :4] = image[:, -4:] = 0.7, 0.6, 0.46
    return _material(image)


def _landscape(rng: np.random.Generator, layers: np.ndarray) -> np.ndarray:
    """A sky of the first colour behind ridges of the others."""
    down = np.linspace(0, 1, SIZE)[:, None, None]
    image = np.broadcast_to(layers[0] + (1 - layers[0]) * down, (SIZE, SIZE, 3))
    for color, level in zip(layers[1:], np.linspace(0.5, 0.85, len(layers) - 1), strict=True):
        field = _noise(int(rng.integers(1 << 30)), 4, 4)[..., None]
        image = np.where(down > level + 0.08 * field[0], color * (1 + 0.08 * field), image)
    return image


def _framed(image: np.ndarray, width: int, color: float) -> np.ndarray:
    image[:width] = image[-width:] = image[:, :width] = image[:, -width:] = color
    return image


@cache
def window(variant: int) -> Material:
    """Two panes with sky and trees behind them, and sometimes a blind."""
    rng = np.random.default_rng([20, variant])
    image = _landscape(rng, np.array([(0.62, 0.78, 0.96), (0.6, 0.7, 0.68), (0.42, 0.56, 0.36)]))
    blind = rng.choice((0, 0, 12, 26))
    image[:blind] = np.where(np.arange(blind) % 3, 0.86, 0.68)[:, None, None]
    image[:, 31:33] = 0.5
    return _material(_framed(image, 2, 0.5), lit=False)


@cache
def picture(variant: int) -> Material:
    """A framed landscape or an abstract print."""
    rng = np.random.default_rng([21, variant])
    inks = rng.permutation(np.array(INKS))[:4] / 255
    image = _landscape(rng, inks)
    if variant % 2:
        image[:] = inks[0]
        for ink in rng.choice(inks[1:], 6):
            top, left, height, width = rng.integers((0, 0, 10, 10), (48, 48, 34, 34))
            image[top : top + height, left : left + width] = ink
    return _material(_framed(_framed(image, 5, 0.92), 2, 0.16))


@cache
def notices(variant: int) -> Material:
    """A cork board with sheets of paper."""
    rng = np.random.default_rng([22, variant])
    image = (1 + 0.05 * _noise(23, 0.6, 0.6))[..., None] * (0.66, 0.5, 0.33)
    for top, left in rng.integers(3, (42, 50), (9, 2)):
        image[top : top + 18, left : left + 10] = rng.choice(
            [(0.95,) * 3] * 3 + [(0.95, 0.9, 0.5), (0.6, 0.8, 0.9)]
        )
        image[top + 3 : top + 15 : 2, left + 2 : left + 8] *= 0.72
    return _material(_framed(image, 1, 0.7))


@cache
def rug(variant: int) -> Material:
    inks = np.random.default_rng([24, variant]).permutation(np.array(INKS))[:3] / 400 + 0.2
    down, across = np.abs(np.indices((SIZE, SIZE)) - 31.5)
    edge = np.maximum(down, across)
    band = np.where(edge > 22, edge // 4 % 2, 2 - (down + across) // 7 % 2).astype(int)
    return _material(inks[band] * (1 + 0.04 * _noise(25, 0.6, 0.6))[..., None])


@cache
def lettering(
    text: str, ink: tuple[int, int, int], ground: tuple[int, int, int], lit: bool = True
) -> Material:
    """A sign or a whiteboard, twice as wide as high."""
    image = Image.new("RGB", (2 * SIZE, SIZE), ground)
    lines = text.split("\n")
    font = ImageFont.load_default(min(44 // len(lines), 200 // max(1, *map(len, lines))))
    draw = ImageDraw.Draw(image)
    draw.multiline_text((SIZE, SIZE / 2), text, ink, font, anchor="mm", spacing=2)
    draw.rectangle((0, 0, 2 * SIZE - 1, SIZE - 1), outline=(130, 132, 136), width=2)
    return Material(np.array(image), lit=lit)
