"""Image files as arrays, and as the panoramas that given optics make of them."""

import dataclasses
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..errors import InputError
from ..optics import Optics
from ..optics.calibrated import Calibrated
from ..optics.mirror import MAX_IMAGE_PIXELS
from ..storage.atomic import StrPath

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "PPM")
SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm"}
_WIDEST_PANORAMA = 1024
_NARROWEST_ASPECT = 1.5
_DARK_SHARE = 0.2


@contextmanager
def _opened(path: StrPath) -> Iterator[Image.Image]:
    too_large = f"{path} is too large: the limit is {MAX_IMAGE_PIXELS:,} pixels"
    with Path(path).open("rb") as file, warnings.catch_warnings():
        # Pillow warns of odd metadata, which we do not use, and of sizes, which we limit ourselves.
        warnings.simplefilter("ignore")
        try:
            image = Image.open(file, formats=FORMATS)
            if math.prod(image.size) > MAX_IMAGE_PIXELS:
                raise InputError(too_large)
            yield image
        except InputError:
            raise
        except Image.DecompressionBombError as error:
            raise InputError(too_large) from error
        except Image.UnidentifiedImageError as error:
            raise InputError(f"{path} is damaged, or not one of {', '.join(FORMATS)}") from error
        except Exception as error:  # Decoders report damage with many kinds of error.
            raise InputError(f"{path} is damaged: {error}") from error


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise InputError("floating-point images are not supported: save them with 8 or 16 bits a channel")
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    return image if image.mode == mode else image.convert(mode)


def read_image(path: StrPath) -> np.ndarray:
    """An image file as `uint8`, `(H, W, 3)` or grey `(H, W)`, with its pixels as the sensor had them."""
    with _opened(path) as image:
        return np.array(_eight_bit(image))


def image_size(path: StrPath) -> tuple[int, int]:
    """The (rows, columns) of an image file, from its header."""
    with _opened(path) as image:
        return image.height, image.width


def optics_of_panorama(path: StrPath) -> Optics:
    """The optics assumed for panoramas that come with none: square pixels, and a level horizon."""
    with _opened(path) as image:
        width, height = ImageOps.exif_transpose(image).size
    if width < _NARROWEST_ASPECT * height:
        raise InputError(
            f"{path} is {width} x {height}, too narrow for a panorama: "
            "for ring images, give their calibration with --optics"
        )
    shrink = math.ceil(width / _WIDEST_PANORAMA)
    elevation = math.degrees(math.atan(math.pi * height / width))
    return Optics(round(width / shrink), max(1, round(height / shrink)), (-elevation, elevation))


def with_rim(mirror: Calibrated, paths: list[Path]) -> Calibrated:
    """The calibration with the rim that its file does not record: beyond it, every photo is dark."""
    radii = np.arange(math.ceil(mirror.outer_radius))
    circles = complex(*mirror.centre) + np.outer(radii, np.exp(1j * np.linspace(0, math.tau, 90)))
    pixels = np.stack((circles.real, circles.imag), axis=-1).round().astype(int)
    inside = mirror.in_frame(pixels)
    brightest = np.zeros(circles.shape)
    for path in paths[:: math.ceil(len(paths) / 8)]:
        if (ring := np.atleast_3d(read_image(path))).shape[:2] != mirror.size:
            return mirror
        columns, rows = pixels[inside].T
        brightest[inside] = np.maximum(brightest[inside], ring[rows, columns].mean(axis=-1))
    level = brightest.sum(axis=1) / np.maximum(inside.sum(axis=1), 1)
    rim = radii[level >= _DARK_SHARE * level.max()][-1]
    return dataclasses.replace(mirror, radii=(0, rim)) if radii[-1] / 3 < rim < radii[-1] - 2 else mirror


def read_panorama(path: StrPath, optics: Optics) -> tuple[np.ndarray, np.ndarray | None]:
    """The panorama in a file, and its mask if it needs one.

    A ring image is unwrapped, a larger panorama of the same proportions is shrunk, and a mirrored one is
    flipped. A map's own `optics` thus treat a query as they treated the survey.
    """
    with _opened(path) as image:
        is_ring = optics.mirror is not None and image.size == optics.mirror.size[::-1]
        # A ring keeps the sensor's rows, whatever way up a camera that faces the ceiling thinks it is.
        pixels = np.array(_eight_bit(image) if is_ring else _fitted(image, optics, path))
    panorama, mask = optics.unwrap(pixels) if is_ring else (optics.unflip(pixels), optics.mask)
    return panorama, None if mask.all() else mask


def _fitted(image: Image.Image, optics: Optics, path: StrPath) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    width, height = image.size
    if width < optics.width or abs(height * optics.width / width - optics.height) >= 1:
        expected = f"a panorama of {optics.width} x {optics.height}"
        if optics.mirror is not None:
            expected = f"its calibration's {optics.mirror.size[1]} x {optics.mirror.size[0]}, or {expected}"
        raise InputError(f"the size of {path} is {width} x {height}, which does not fit {expected}")
    return _eight_bit(image).resize((optics.width, optics.height), Image.Resampling.BOX)
