"""Planar poses `(x, y, yaw)`, in metres and radians counter-clockwise from +x."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError


def wrap(angle: Any) -> Any:
    """The same angle, or array of angles, in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def compose(pose: Any, step: Any) -> np.ndarray:
    """Where one pose ends after `step = (dx, dy, dyaw)`, given in its own frame."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return np.array(
        (
            pose[0] + cos * step[0] - sin * step[1],
            pose[1] + sin * step[0] + cos * step[1],
            wrap(pose[2] + step[2]),
        )
    )


def between(start: Any, end: Any) -> np.ndarray:
    """The step `(dx, dy, dyaw)`, in the frame of `start`, that leads to `end`."""
    cos, sin = math.cos(start[2]), math.sin(start[2])
    dx, dy = end[0] - start[0], end[1] - start[1]
    return np.array((cos * dx + sin * dy, cos * dy - sin * dx, wrap(end[2] - start[2])))


def finite_array(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    """A user's numbers as a new `float64` array of this shape, where `None` is any length."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from error
    if array.shape != shape and (
        array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True))
    ):
        raise InputError(f"{name} must have shape {str(shape).replace('None', 'N')}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds {array[~np.isfinite(array)][0]}")
    return array
