"""What decides a dataset's content, besides its scenes and its rig."""

from dataclasses import dataclass
from numbers import Integral

from spinspace.errors import InputError, require_choice
from spinspace.optics.mirror import normalise_fields

from ..env.settings import SURVEY_SPACING
from ..world.specs import MAX_PEOPLE

MODES = ("random", "grid", "drive")
EXTRAS = ("range", "labels", "ring", "estimate")
SPLITS = ("train", "test")
SPLIT_UNITS = ("scene", "episode")
DEFAULT_FRAMES = 1000
MAX_FRAMES = 100_000_000


@dataclass(frozen=True)
class DatasetSettings:
    """`mode` is `"random"` poses, a `"grid"` survey at `spacing` metres, or a `"drive"` among `people`.

    `frames` are shared evenly among the scenes, and a grid has as many as it has points. They come in
    episodes of `episode_frames`, each under lights of its own if `relight` (0 to 1) is set. About
    `test_share` of the scenes or episodes form the test split: by default scenes, if there are several.
    """

    frames: int | None = None
    seed: int = 0
    mode: str = MODES[0]
    spacing: float = SURVEY_SPACING
    people: int | None = None
    relight: float = 0.0
    extras: tuple[str, ...] = ()
    episode_frames: int = 100
    test_share: float = 0.2
    split_by: str | None = None

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        extras = (self.extras,) if isinstance(self.extras, str) else tuple(self.extras)
        for extra in extras:
            require_choice("extra", extra, EXTRAS)
        object.__setattr__(self, "extras", tuple(extra for extra in EXTRAS if extra in extras))
        if self.split_by is not None:
            require_choice("split_by", self.split_by, SPLIT_UNITS)
        normalise_fields(self)
        for name in ("frames", "people"):
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Integral):
                    raise InputError(f"{name} must be a whole number, not {value!r:.40}")
                object.__setattr__(self, name, int(value))
        limits = {"frames": (1, MAX_FRAMES), "episode_frames": (1, MAX_FRAMES), "seed": (0, 10**12)}
        limits |= {"people": (0, MAX_PEOPLE), "relight": (0, 1), "test_share": (0, 1)}
        for name, (low, high) in limits.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must lie between {low} and {high:,}, not {value}")
        if self.spacing <= 0:
            raise InputError(f"spacing must be positive, not {self.spacing}")
        if self.people and self.mode != "drive":
            raise InputError("people appear only in driven datasets: add --mode drive")
        if self.mode == "grid" and self.frames is not None:
            raise InputError("a grid has one frame a point: set --spacing instead of --frames")
        if self.mode == "grid" and "estimate" in self.extras:
            raise InputError(
                "estimates on a grid would be of the map's own survey: use random poses or a drive"
            )
