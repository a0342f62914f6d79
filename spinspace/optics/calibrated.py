"""Models of real cameras, fitted by a calibration toolbox or measured on one ring image."""

import functools
import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from .mirror import Mirror, Rays, radial_offsets, unit


@dataclass(frozen=True, kw_only=True)
class Calibrated(Mirror):
    """A central camera whose ring lies around `centre` (column, row).

    The mirror shows between `radii`, in pixels. Calibration files do not record them, and an outer radius
    of 0 stands for the farthest side of the frame. `upward` is for a fisheye lens that faces the ceiling.
    """

    centre: tuple[float, float]
    radii: tuple[float, float] = (0.0, 0.0)
    upward: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(
            self.in_frame(np.array(self.centre)),
            f"its centre {self.centre} lies outside its {self.size[1]} x {self.size[0]} image",
        )
        self.require(0 <= self.radii[0] < self.outer_radius, f"radii must rise from 0 or more: {self.radii}")

    @abstractmethod
    def _directions(self, offsets: np.ndarray) -> np.ndarray:
        """Directions for offsets `(right, down)` from the centre, or NaN where the model has none."""

    @abstractmethod
    def _offsets(self, directions: np.ndarray) -> np.ndarray:
        """The inverse of `_directions`."""

    @property
    def outer_radius(self) -> float:
        column, row = self.centre
        return self.radii[1] or max(column, row, self.size[1] - 1 - column, self.size[0] - 1 - row)

    def rays(self, pixels: ArrayLike) -> Rays:
        pixels = np.asarray(pixels, dtype=np.float64)
        directions = unit(self._directions(pixels - self.centre)) * self._flip
        valid = self._shown(pixels) & np.isfinite(directions).all(axis=-1)
        return Rays(np.zeros_like(directions), np.where(valid[..., None], directions, (0, 0, 1)), valid)

    def project(self, points: ArrayLike) -> np.ndarray:
        pixels = self._offsets(np.asarray(points, dtype=np.float64) * self._flip) + self.centre
        return np.where(self._shown(pixels)[..., None], pixels, np.nan)

    @property
    def _flip(self) -> tuple[int, int, int]:
        return (1, 1, -1 if self.upward else 1)

    def _shown(self, pixels: np.ndarray) -> np.ndarray:
        radius = np.hypot(*np.moveaxis(pixels - self.centre, -1, 0))
        return self.in_frame(pixels) & (radius >= self.radii[0]) & (radius <= self.outer_radius)


@dataclass(frozen=True, kw_only=True)
class OCamCalib(Calibrated):
    """Scaramuzza's model: the pixel at radius r looks along a ray that rises `polynomial(r)` over r.

    `affine` is the toolbox's `(c, d, e)`. Its fitted inverse polynomial is not used: inverting this one
    is exact, and shows where the model folds back.
    """

    polynomial: tuple[float, ...]
    affine: tuple[float, float, float] = (1.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        c, d, e = self.affine
        self.require(1 <= len(self.polynomial) <= 16, "its polynomial must have 1 to 16 coefficients")
        self.require(self.polynomial[0] < 0, "the first coefficient of its polynomial must be negative")
        self.require(0.1 < c - d * e < 10, f"its affine parameters {self.affine} flatten or flip the image")
        self.require(len(self._profile[0]) > 1, "its polynomial folds back at the centre")

    @functools.cached_property
    def _profile(self) -> tuple[np.ndarray, np.ndarray]:
        radii = np.linspace(0, math.hypot(*self.size), 8192)
        elevations = np.arctan2(polyval(radii, self.polynomial), radii)
        count = 1 + np.argmin(np.append(np.diff(elevations) > 0, False))
        return radii[:count], elevations[:count]

    @property
    def _stretch(self) -> np.ndarray:
        c, d, e = self.affine
        return np.array(((1, d), (e, c)))

    def _directions(self, offsets: np.ndarray) -> np.ndarray:
        right, down = np.moveaxis(offsets @ np.linalg.inv(self._stretch), -1, 0)
        radius = np.hypot(right, down)
        rise = np.where(radius <= self._profile[0][-1], polyval(radius, self.polynomial), np.nan)
        return np.stack((-down, right, rise), axis=-1)

    def _offsets(self, directions: np.ndarray) -> np.ndarray:
        return radial_offsets(directions, *self._profile) @ self._stretch


@dataclass(frozen=True, kw_only=True)
class Omnidirectional(Calibrated):
    """Mei's unified model, as in OpenCV's `omnidir` and Kalibr's `omni`: a unit sphere, seen from `xi` behind
    its centre by a pinhole camera of `focal` (fx, fy), `skew` and `distortion` (k1, k2, p1, p2)."""

    xi: float
    focal: tuple[float, float]
    skew: float = 0.0
    distortion: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.xi >= 0, f"xi cannot be negative, but is {self.xi}")
        self.require(min(self.focal) >= 1e-3, f"its focal lengths must be positive, not {self.focal}")

    @functools.cached_property
    def _profile(self) -> tuple[np.ndarray, np.ndarray]:
        """Radii before and after radial distortion, out to where that folds back."""
        plain = np.tan(np.linspace(0, 1.56, 4096))
        distorted = plain * polyval(plain**2, (1, *self.distortion[:2]))
        count = 1 + np.argmin(np.append(np.diff(distorted) > 0, False))
        return plain[:count], distorted[:count]

    @property
    def _matrix(self) -> np.ndarray:
        return np.array(((self.focal[0], 0), (self.skew, self.focal[1])))

    def _tangential(self, point: np.ndarray) -> np.ndarray:
        p = np.array((self.distortion[3], self.distortion[2]))
        return 2 * point * (point @ p)[..., None] + p * np.sum(point**2, axis=-1, keepdims=True)

    def _distort(self, point: np.ndarray) -> np.ndarray:
        squared = np.sum(point**2, axis=-1, keepdims=True)
        return point * polyval(squared, (1, *self.distortion[:2])) + self._tangential(point)

    def _directions(self, offsets: np.ndarray) -> np.ndarray:
        seen = offsets @ np.linalg.inv(self._matrix)
        plain, distorted = self._profile
        point = np.zeros_like(seen)
        for _ in range(30):
            radial = seen - self._tangential(point)
            radius = np.maximum(np.linalg.norm(radial, axis=-1, keepdims=True), 1e-300)
            before, point = point, radial * (np.interp(radius, distorted, plain) / radius)
            if not (np.abs(point - before) > 1e-7).any():
                break
        squared = np.sum(point**2, axis=-1)
        root = 1 + (1 - self.xi**2) * squared
        solved = np.abs((self._distort(point) - seen) @ self._matrix).max(axis=-1) < 0.02
        scale = (self.xi + np.sqrt(np.where(solved & (root >= 0), root, np.nan))) / (1 + squared)
        return np.stack((-scale * point[..., 1], scale * point[..., 0], self.xi - scale), axis=-1)

    def _offsets(self, directions: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(unit(directions), -1, 0)
        depth = np.where((z < self.xi) & (z * self.xi < 1), self.xi - z, np.nan)
        point = np.stack((y, -x), axis=-1) / depth[..., None]
        unfolded = np.linalg.norm(point, axis=-1, keepdims=True) <= self._profile[0][-1]
        return self._distort(np.where(unfolded, point, np.nan)) @ self._matrix


@dataclass(frozen=True, kw_only=True)
class Annulus(Calibrated):
    """An uncalibrated ring, unwrapped evenly in radius: its `radii` are taken to see `elevation_deg`."""

    elevation_deg: tuple[float, float] = (-38.0, 38.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(-90 < self.elevation_deg[0] < self.elevation_deg[1] < 90, "elevation_deg must rise")

    @property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array((self.radii[0], self.outer_radius)), np.tan(np.radians(self.elevation_deg))

    def _directions(self, offsets: np.ndarray) -> np.ndarray:
        right, down = np.moveaxis(offsets, -1, 0)
        radius = np.hypot(right, down)
        rise = np.where(radius > 0, radius * np.interp(radius, *self._ends), np.nan)
        return np.stack((-down, right, rise), axis=-1)

    def _offsets(self, directions: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(directions, -1, 0)
        level = np.maximum(np.hypot(x, y), 1e-150)
        radius = np.interp(z / level, *self._ends[::-1], left=np.nan, right=np.nan)
        return np.stack((y, -x), axis=-1) * (radius / level)[..., None]
