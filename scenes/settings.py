"""The options and defaults of loading a scene, light enough for commands to import."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from spinspace.errors import InputError

ROBOT_RADIUS = 0.18
ROBOT_HEIGHT = 0.9

RESOLUTION = 0.05
"""The side of a floor cell, in metres."""

STEP = 0.06
"""Rugs, sills and the bumps of a scan lower than this are floor. Anything higher is an obstacle."""

AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1), "-x": (-1, 0, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}
"""The names that `up=` takes."""


def positive(name: str, value: Any, above: float = 0.0, below: float = math.inf) -> float:
    """A user's length or factor as a float."""
    if not isinstance(value, Real) or not above < float(value) < below:
        bound = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a number above {above:g}{bound}, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class LoadOptions:
    """The arguments of `scenes.load`, checked. `up` becomes a unit vector."""

    up: Any = None
    scale: float | None = None
    storey: int = 0
    radius: float = ROBOT_RADIUS
    height: float = ROBOT_HEIGHT

    def __post_init__(self) -> None:
        if not isinstance(self.storey, Integral) or self.storey < 0:
            raise InputError(f"there is no storey {self.storey!r}: storeys count from 0, the lowest")
        vars(self).update(
            up=None if self.up is None else _direction(self.up),
            scale=None if self.scale is None else positive("scale", self.scale, 1e-9, 1e9),
            storey=int(self.storey),
            radius=positive("radius", self.radius, below=5),
            height=positive("height", self.height, above=STEP),
        )


def _direction(up: Any) -> tuple[float, ...]:
    try:
        parts = AXES.get(up.strip().lower().removeprefix("+")) or up.split(",") if isinstance(up, str) else up
        x, y, z = map(float, parts)
        length = positive("up", math.hypot(x, y, z))
    except (TypeError, ValueError):
        raise InputError(f"unknown up {up!r}: choose from {', '.join(AXES)}, or give a vector") from None
    return x / length, y / length, z / length
