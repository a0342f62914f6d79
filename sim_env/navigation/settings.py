"""The defaults of the demo and of a navigation test, light enough for commands to import."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from spinspace.errors import InputError

MAP_SOURCES = ("localizer", "single_frame")
COMPARED_SOURCES = ("localizer", "odometry", "truth")
PERSONAL_SPACE_M = 0.5
DEMO_GOALS = 10
MAX_DEMO_GOALS = 1000
MAX_EPISODES = 100_000


def require_count(name: str, value: Any, least: int, most: int = 2**63) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limit = "" if most == 2**63 else f" to {most:,}"
        raise InputError(f"{name} must be a whole number from {least}{limit}, not {value!r}")


@dataclass(frozen=True)
class TrialSettings:
    """Which episodes a test runs, and what it takes to pass."""

    episodes: int = 100
    seed: int = 0
    first_episode: int = 0
    min_success: float | None = None
    max_contact_rate: float | None = None

    def __post_init__(self) -> None:
        require_count("episodes", self.episodes, 1, MAX_EPISODES)
        require_count("seed", self.seed, 0)
        require_count("first_episode", self.first_episode, 0)
        for name in ("min_success", "max_contact_rate"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"{name} must be a share from 0 to 1, not {value!r}")
