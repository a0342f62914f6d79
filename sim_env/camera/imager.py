"""A rig at work: from a viewpoint and its motion to a frame, with the sensor's effects."""

import copy
import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from spinspace.errors import InputError

from .develop import Film
from .exposure import Exposure, Stage, panorama_exposure, ring_exposure
from .frame import Frame
from .mirrors import panorama_film, ring_rays
from .rig import Rig

if TYPE_CHECKING:
    from .reference import BulletWorld

Seed = int | np.random.Generator | np.random.SeedSequence
# The exposure keeps this share of its error from one frame to the next.
_DRIFT_MEMORY = 0.98
# Motion blur takes a view for each pixel that something this near would move, up to a limit.
_NEAR_M, _MAX_VIEWS = 0.5, 15


class Shot(NamedTuple):
    """What chance adds to one frame."""

    gain: float
    seed: int


class Imager:
    """Makes a rig's frames, by our renderer or from PyBullet's pictures of a `world`."""

    def __init__(self, rig: Rig, seed: Seed, world: "BulletWorld | None" = None) -> None:
        self.rig, self._world = rig, world
        self._exposure: Exposure = panorama_exposure(rig) if world is None else world.panorama_exposure(rig)
        self._film = panorama_film(rig)
        self._mask = None if rig.mirror is None else rig.optics.mask
        self.symmetric = self._exposure.symmetric
        self.reseed(seed)

    def reseed(self, seed: Seed) -> None:
        try:
            self._rng = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise InputError(f"a seed is a whole number from 0 or a Generator, not {seed!r:.40}") from error
        self._drift = self._rng.standard_normal()

    def next_shot(self) -> Shot:
        if spread := self.rig.effects.exposure_drift:
            fresh = math.sqrt(1 - _DRIFT_MEMORY**2) * self._rng.standard_normal()
            self._drift = _DRIFT_MEMORY * self._drift + fresh
        return Shot(math.exp(spread * self._drift), int(self._rng.random() * 2**31))

    def private(self) -> Self:
        """The same imager with buffers of its own, for another thread."""
        twin = copy.copy(self)
        twin._exposure = copy.copy(self._exposure)
        return twin

    def frame(self, stage: Stage, view: np.ndarray, roll: int, twist: np.ndarray | None, shot: Shot) -> Frame:
        """The frame of a camera that is turned `roll` columns left of `view`.

        `twist`, `(2, 3)`, is its velocity and then its angular velocity, in the scene's frame.
        """
        rgb, ranges, labels = self._film.develop(
            self._expose(self._exposure, stage, view, twist), roll, *shot
        )
        return Frame(rgb, ranges, labels, None if self._mask is None else self._mask.copy())

    def ring(self, stage: Stage, view: np.ndarray, twist: np.ndarray | None, shot: Shot) -> np.ndarray:
        exposure, film = self._ring
        return film.develop(self._expose(exposure, stage, view, twist), 0, *shot)[0]

    @cached_property
    def _ring(self) -> tuple[Exposure, Film]:
        centres, corners, film = ring_rays(self.rig)
        make = ring_exposure if self._world is None else self._world.ring_exposure
        return make(centres, corners, self.rig.samples), film

    def _expose(
        self, exposure: Exposure, stage: Stage, view: np.ndarray, twist: np.ndarray | None
    ) -> np.ndarray:
        image = exposure(stage, view)
        if twist is None:
            return image
        sweep = twist * self.rig.effects.motion_blur
        pixels = (math.hypot(*sweep[0]) / _NEAR_M + math.hypot(*sweep[1])) * self.rig.width / math.tau
        if pixels < 0.05:
            return image
        count = min(max(3, math.ceil(pixels) | 1), _MAX_VIEWS)
        # These moments, in shares of the shutter's time, have the variance of all of it.
        moments = np.arange(1, count // 2 + 1) / math.sqrt(count**2 - 1)
        total, marks = image.copy(), image[..., 3].copy()
        for moment in (*moments, *-moments):
            total += exposure(stage, _moved(view, sweep * moment))
        total /= count
        total[..., 3] = marks
        return total


def _moved(view: np.ndarray, step: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    rotation = Rotation.from_rotvec(step[1]).as_matrix() @ view[:9].reshape(3, 3)
    return np.concatenate((rotation.ravel(), view[9:] + step[0]), dtype=np.float32)
