"""The camera's settings: optics, a mount and sensor effects."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from spinspace.errors import InputError, require_choice
from spinspace.optics import Mirror, Optics, mirror_named
from spinspace.optics.calibration_files import read_settings_text
from spinspace.optics.mirror import from_fields, normalise_fields
from spinspace.storage.atomic import StrPath

RENDERERS = ("numba", "pybullet")
MAX_SAMPLES = 12
MAX_SHADED_PIXELS = 4096 * 2048
_EFFECT_LIMITS = {"noise": 255, "blur": 16, "vignetting": 1, "exposure_drift": 2, "motion_blur": 1}


@dataclass(frozen=True)
class Effects:
    """What a real sensor does to the image. Zero turns an effect off."""

    noise: float = 0.0  # Standard deviation of each channel, in grey levels.
    blur: float = 0.0  # Standard deviation of a Gaussian, in panorama pixels.
    vignetting: float = 0.0  # The share of the light lost at the ring's rim, which is the top row.
    exposure_drift: float = 0.0  # Standard deviation of the logarithm of a slowly wandering gain.
    motion_blur: float = 0.0  # Seconds for which the shutter is open.

    def __post_init__(self) -> None:
        normalise_fields(self)
        for name, limit in _EFFECT_LIMITS.items():
            if not 0 <= getattr(self, name) <= limit:
                raise InputError(f"{name} must lie between 0 and {limit}, not {getattr(self, name):g}")


MILD_NOISE = Effects(noise=2.0)
REAL_SENSOR = Effects(noise=3.0, blur=0.5, vignetting=0.25, exposure_drift=0.1, motion_blur=0.01)


@dataclass(frozen=True)
class Rig:
    """A panoramic camera whose viewpoint is `mount_height` metres up. It is ideal by default.

    `samples=1` is one ray through each pixel's centre, and `samples=n` anti-aliases as n x n rays would.
    `mirror` is a `spinspace.optics.Mirror`, the name of a shape, or a calibration file.
    """

    width: int = Optics.width
    height: int = Optics.height
    elevation_deg: tuple[float, float] = Optics.elevation_deg
    mount_height: float = 0.8
    samples: int = 2
    mirror: Mirror | StrPath | None = None
    effects: Effects = field(default_factory=Effects)
    renderer: str = RENDERERS[0]

    def __post_init__(self) -> None:
        normalise_fields(self)
        object.__setattr__(self, "mirror", self.optics.mirror)
        require_choice("renderer", self.renderer, RENDERERS)
        if not isinstance(self.effects, Effects):
            raise InputError(f"effects must be an Effects, not {self.effects!r:.40}")
        if not 1 <= self.samples <= MAX_SAMPLES:
            raise InputError(f"samples must be 1 to {MAX_SAMPLES}, not {self.samples}")
        if self.width * self.height * self.cells**2 > MAX_SHADED_PIXELS:
            raise InputError(
                f"samples={self.samples} is too many for {self.width} x {self.height} pixels: lower either"
            )

    @cached_property
    def optics(self) -> Optics:
        mirror = mirror_named(self.mirror) if isinstance(self.mirror, str | Path) else self.mirror
        return Optics(self.width, self.height, self.elevation_deg, mirror)  # type: ignore[arg-type]

    @property
    def cells(self) -> int:
        """Into how many cells of five samples a pixel's side is split, to match `samples` rays along it."""
        return (2 * self.samples + 1) // 3

    def to_dict(self) -> dict[str, Any]:
        return self.optics.to_dict() | {
            "mount_height": self.mount_height,
            "samples": self.samples,
            "effects": asdict(self.effects),
            "renderer": self.renderer,
        }

    @classmethod
    def from_dict(cls, values: Any) -> Self:
        """The rig of JSON values, where whatever is left out has its default."""
        if not isinstance(values, dict) or not isinstance(values.get("effects", {}), dict):
            raise InputError(f"a rig and its effects must be objects of named values, not {values!r:.60}")
        mirror = values.get("mirror")
        mirror = Mirror.from_dict(mirror) if isinstance(mirror, dict) else mirror
        effects = from_fields(Effects, values.get("effects", {}))
        return from_fields(cls, values | {"mirror": mirror, "effects": effects})

    @classmethod
    def from_options(cls, rig: "Self | dict[str, Any] | StrPath | None") -> Self:
        """A rig from any way of giving one: itself, its values, a mirror's name, or a file.

        The file is a calibration, saved optics, or a rig's values as JSON. None is the default rig.
        """
        if isinstance(rig, cls):
            return rig
        if isinstance(rig, dict):
            return cls.from_dict(rig)
        if not isinstance(rig, str | Path | None):
            raise InputError(f"a rig is a Rig, its values, a mirror's name or a file, not {rig!r:.40}")
        if rig is None or Path(rig).suffix.lower() != ".json":
            return cls(mirror=rig)
        text = read_settings_text(Path(rig))
        try:
            values = json.loads(text)
            if not isinstance(values, dict) or "format" not in values:
                return cls.from_dict(values)
        except (ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"cannot read a rig from {rig}: {error}") from error
        return cls.from_dict(Optics.load(rig).to_dict())
