"""Checks and conversions for panoramas and their masks."""

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def check_panorama(image: ArrayLike, shape: tuple[int, int] | None = None) -> np.ndarray:
    """The image as a contiguous `uint8` array, `(H, W, 3)` or `(H, W)`, of the expected `(H, W)`."""
    array = np.ascontiguousarray(image)
    if array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
        raise InputError(f"a panorama must have shape (H, W) or (H, W, 3), not {array.shape}")
    if array.dtype != np.uint8:
        raise InputError(f"a panorama must be uint8, from 0 to 255, not {array.dtype}")
    if shape is not None and array.shape[:2] != shape:
        height, width = array.shape[:2]
        raise InputError(f"the image's size is {width} x {height}, but must be {shape[1]} x {shape[0]}")
    return array


def check_mask(mask: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    """The mask as a contiguous `(H, W)` bool array."""
    array = np.ascontiguousarray(mask)
    if array.dtype != bool or array.shape != shape:
        raise InputError(f"a mask must be bool of shape {shape}, not {array.dtype} of shape {array.shape}")
    return array


def grey(image: np.ndarray) -> np.ndarray:
    """The brightness `(H, W)` of a panorama, `float32` from 0 to 255."""
    values = image.astype(np.float32)
    return values @ LUMA if image.ndim == 3 else values
