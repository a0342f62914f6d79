"""The environment's options and the rules of its task, light enough for commands to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Self

from spinspace.errors import InputError, require_choice

SURVEY_SPACING = 0.3
POSE_SOURCES = ("localizer", "single_frame", "odometry", "truth", "noisy_truth")
OBSERVATIONS = ("pose", "uncertainty", "goal", "ranges", "odometry", "panorama", "waypoint")
STARTS = ("known", "unknown")
SCENE_OPTIONS = ("up", "scale", "storey", "radius", "height")

ARRIVAL_M = 0.1
"""The episode ends when the pose that the robot is given comes this near to the goal."""
SUCCESS_M = 0.2
"""It is a success if the true pose is then this near."""
LEAST_PATH_M = 3.0
"""A drawn goal is at least this far away by path, where the scene allows."""


@dataclass(frozen=True)
class EnvSettings:
    """The arguments of `SpinNav-v0`. Each can be JSON, and most can be an object too."""

    scene: Any = "lab"  # A name, a path or a Scene, or a list of them to draw from at each reset.
    scene_options: Mapping[str, Any] = field(default_factory=dict)  # Passed to `scenes.load`.
    people: int = 4
    pose_source: Any = POSE_SOURCES[0]
    observations: tuple[str, ...] = OBSERVATIONS[:5]
    start: str = STARTS[0]
    rig: Any = None  # Anything that `Rig.from_options` takes. None is the default rig with mild noise.
    map: Any = None  # A Map or its file, in place of a survey.
    survey_spacing: float = SURVEY_SPACING
    light_change: float = 0.0  # 0 to 1: how far each episode's light is from the survey's.
    furniture_change: float = 0.0  # 0 to 1: how much of the furniture has moved since the survey.
    carry_probability: float = 0.0  # That the robot is carried off once during an episode.
    pose_noise: tuple[float, float] = (0.02, 0.01)  # Of `noisy_truth`: metres on each axis, and radians.

    def __post_init__(self) -> None:
        require_choice("start", self.start, STARTS)
        object.__setattr__(self, "observations", chosen_observations(self.observations, OBSERVATIONS))
        if not isinstance(self.scene_options, Mapping):
            raise InputError(f"scene_options must be a dict, not {self.scene_options!r}")
        for name in self.scene_options:
            require_choice("scene option", name, SCENE_OPTIONS)
        if not self.scenes:
            raise InputError("the list of scenes is empty")
        if self.map is not None and len(self.scenes) > 1:
            raise InputError("one map cannot serve a list of scenes")
        for name in ("light_change", "furniture_change", "carry_probability"):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) <= 1:
                raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        for name in options:
            require_choice("option", name, [known.name for known in fields(cls)])
        return cls(**options)

    @property
    def scenes(self) -> list[Any]:
        return list(self.scene) if isinstance(self.scene, list | tuple) else [self.scene]


def chosen_observations(names: Any, choices: tuple[str, ...]) -> tuple[str, ...]:
    """A user's choice of observations, checked, in the order of `choices`."""
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list | tuple | set | frozenset) or not names:
        raise InputError(f"observations must be a list of one or more of {', '.join(choices)}")
    for name in names:
        require_choice("observation", name, choices)
    return tuple(name for name in choices if name in names)
