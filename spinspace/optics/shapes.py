"""The usual shapes of mirror. Their defaults see from the blind spot to 40 degrees above the horizon."""

import math
from dataclasses import dataclass

import numpy as np

from .traced import TracedMirror


@dataclass(frozen=True, kw_only=True)
class Hyperbolic(TracedMirror):
    """`(z + c)^2 / a^2 - r^2 / b^2 = 1`, with the viewpoint at one focus and the pinhole at the other."""

    single_viewpoint = True

    a: float = 0.03
    b: float = 0.018

    def check_shape(self) -> None:
        self.require(min(self.a, self.b) >= 1e-6, f"a and b must be positive, not {self.a} and {self.b}")

    @property
    def camera_z(self) -> float:
        return -2 * math.hypot(self.a, self.b)

    def surface(self, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        root = np.sqrt(radius**2 + self.b**2)
        return self.a / self.b * root + self.camera_z / 2, self.a / self.b * radius / root


@dataclass(frozen=True, kw_only=True)
class Parabolic(TracedMirror):
    """`z = r^2 / (4 f) - f`, with the viewpoint at its focus, seen through a telecentric lens."""

    single_viewpoint = True

    focal_length: float = 0.008

    def check_shape(self) -> None:
        self.require(self.focal_length >= 1e-6, f"focal_length must be positive, not {self.focal_length}")

    @property
    def camera_z(self) -> float:
        return -math.inf

    def surface(self, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return radius**2 / (4 * self.focal_length) - self.focal_length, radius / (2 * self.focal_length)


@dataclass(frozen=True, kw_only=True)
class Spherical(TracedMirror):
    """A cap of a sphere whose centre is `distance` above the pinhole.

    It has no single viewpoint. The origin is on the axis, level with the rays that see the horizon.
    """

    radius: float = 0.04
    distance: float = 0.15

    def check_shape(self) -> None:
        self.require(self.rim < self.radius, f"rim {self.rim} must be less than radius {self.radius}")
        self.require(self.distance > self.radius, "the camera is inside the sphere: raise distance")

    @property
    def centre_z(self) -> float:
        # The law of reflection for a level ray, solved for the cosine of the normal's angle to the axis.
        ratio = self.radius / self.distance
        return self.radius * (ratio + math.sqrt(ratio**2 + 8)) / 4

    @property
    def camera_z(self) -> float:
        return self.centre_z - self.distance

    def surface(self, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        below_centre = np.sqrt(self.radius**2 - radius**2)
        return self.centre_z - below_centre, radius / below_centre
