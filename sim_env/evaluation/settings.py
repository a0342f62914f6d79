"""What an evaluation measures. Light enough for the commands to import."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import NamedTuple

from spinspace.errors import InputError, require_choice
from spinspace.estimate import METHODS as MAP_METHODS

GRID_SPACING = 0.6
GRID_QUERIES = 200
MAX_QUERIES = 1_000_000
BASELINE_METHODS = ("shift_matching", "row_autocorrelation", "zero_phase", "fourier_signature")
METHODS = MAP_METHODS + BASELINE_METHODS


class Sweep(NamedTuple):
    values: tuple[float, ...]
    label: str
    needs_scene: bool = False


# Each is named as the field of `Condition` that it varies.
SWEEPS = {
    "occlusion": Sweep((0, 0.2, 0.4, 0.6, 0.8), "share of columns covered"),
    "noise": Sweep((0, 10, 20, 40, 80), "noise (grey levels)"),
    "components": Sweep((2, 5, 10, 30, 100), "eigenimages"),
    "spacing": Sweep((0.3, 0.45, 0.6, 0.9, 1.2), "survey spacing (m)"),
    "lighting": Sweep((0, 0.25, 0.5, 0.75, 1), "change of light"),
    "brightness": Sweep((0.25, 0.5, 1, 1.5, 2), "brightness factor"),
    "shade": Sweep((0, 0.25, 0.5, 0.75), "share of light lost on one side", needs_scene=True),
    "furniture": Sweep((0, 0.25, 0.5, 1), "share of furniture moved", needs_scene=True),
}


def _check(name: str, value: object, low: float, high: float, kind: type = Real) -> None:
    if not isinstance(value, kind) or not low <= value <= high:  # type: ignore[operator]
        noun = "a whole number" if kind is Integral else "a number"
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be {noun} {limits}, not {value!r}")


@dataclass(frozen=True)
class Condition:
    """How the map is made, and what has happened to the queries since. The default is undisturbed."""

    spacing: float | None = None  # None is `GRID_SPACING` in a scene, and every photo of a recording.
    components: int | None = None  # None is the map's default.
    occlusion: float = 0
    noise: float = 0
    brightness: float = 1
    lighting: float = 0
    shade: float = 0
    furniture: float = 0

    def __post_init__(self) -> None:
        if self.spacing is not None:
            _check("spacing", self.spacing, 0.01, 100)
        if self.components is not None:
            _check("components", self.components, 1, math.inf, Integral)
        _check("noise", self.noise, 0, 255)
        _check("brightness", self.brightness, 0, 255)
        for name in ("occlusion", "lighting", "shade", "furniture"):
            _check(name, getattr(self, name), 0, 1)


@dataclass(frozen=True)
class EvaluationSettings:
    """Every method is scored under `condition`, then with `occlusion` added, then along each sweep."""

    condition: Condition = Condition()
    occlusion: float = 0.6
    methods: tuple[str, ...] = METHODS
    sweeps: tuple[str, ...] = ()  # Names in `SWEEPS`, or "all" for those that the source allows.
    queries: int | None = None  # None is `GRID_QUERIES` in a scene, and every photo of a recording.
    seed: int = 0

    def __post_init__(self) -> None:
        _check("occlusion", self.occlusion, 0, 1)
        _check("seed", self.seed, 0, math.inf, Integral)
        if self.queries is not None:
            _check("queries", self.queries, 1, MAX_QUERIES, Integral)
        if not self.methods:
            raise InputError(f"name at least one method: choose from {', '.join(METHODS)}")
        for method in self.methods:
            require_choice("method", method, METHODS)
        for sweep in self.sweeps:
            require_choice("sweep", sweep, (*SWEEPS, "all"))

    @property
    def occluded(self) -> Condition:
        return replace(self.condition, occlusion=self.occlusion)

    def along(self, sweep: str) -> list[Condition]:
        return [replace(self.condition, **{sweep: value}) for value in SWEEPS[sweep].values]  # type: ignore[arg-type]
