"""What the camera gives for one pose."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np


class Label(IntEnum):
    """What a pixel's centre shows."""

    NOTHING = 0
    BUILDING = 1
    FURNITURE = 2
    PERSON = 3
    ROBOT = 4


@dataclass(eq=False, slots=True)
class Frame:
    """One panorama. Range and labels are those of the ray through each pixel's centre."""

    rgb: np.ndarray  # (H, W, 3) uint8, black where nothing is hit or the pixel is masked
    range: np.ndarray  # (H, W) float32, metres along the ray, inf where nothing is hit
    labels: np.ndarray  # (H, W) uint8, values of `Label`
    mask: np.ndarray | None = None  # (H, W) bool, True where usable; None if every pixel is
    ring: np.ndarray | None = None  # (rows, columns, 3) uint8, the raw image of the mirror, on request

    @property
    def occluded(self) -> float:
        """The share of the usable pixels that show a person."""
        usable = self.labels.size if self.mask is None else np.count_nonzero(self.mask)
        return float(np.count_nonzero(self.labels == Label.PERSON.value) / usable)
