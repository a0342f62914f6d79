"""Where each pixel of a panorama looks, and the mirrors whose ring images unwrap to one."""

from .calibrated import Annulus, OCamCalib, Omnidirectional
from .catalogue import MIRROR_NAMES, mirror_named
from .mirror import Mirror
from .optics import Optics
from .shapes import Hyperbolic, Parabolic, Spherical
from .traced import TracedMirror

__all__ = [
    "MIRROR_NAMES",
    "Annulus",
    "Hyperbolic",
    "Mirror",
    "OCamCalib",
    "Omnidirectional",
    "Optics",
    "Parabolic",
    "Spherical",
    "TracedMirror",
    "mirror_named",
]
