"""The survey of a scene, and the map made of it, which is built once and then read from the cache."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import spinspace
from spinspace.errors import InputError
from spinspace.storage.cache import Bundle, cached, code_fingerprint, fingerprint

from .env.settings import SURVEY_SPACING
from .progress import Progress, silent

if TYPE_CHECKING:
    from scenes.scene import Scene

    from .camera.rig import Rig

_BATCH_PIXELS = 1 << 20


class Views(NamedTuple):
    """The arguments of `Map.build`, in order."""

    images: Sequence[np.ndarray]
    poses: np.ndarray
    masks: np.ndarray | None
    optics: "spinspace.Optics"
    floor: "spinspace.FloorGrid | None"


class _Panoramas(Sequence[np.ndarray]):
    """Panoramas drawn a batch at a time when they are asked for, with the same noise on every pass."""

    def __init__(self, scene: "Scene", rig: "Rig", poses: np.ndarray, progress: Progress) -> None:
        from .camera.camera import Camera

        self._count, self._progress = len(poses), progress
        self._size = size = max(_BATCH_PIXELS // (rig.width * rig.height), 1)
        camera = functools.cache(lambda: Camera(scene, rig))

        @functools.lru_cache(1)
        def batch(number: int) -> list[np.ndarray]:
            camera().reseed(np.random.default_rng((len(poses), number)))
            return [frame.rgb for frame in camera().render_many(poses[number * size :][:size])]

        self._batch = batch

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._count)[index]
        if isinstance(chosen, range):
            return [self[k] for k in chosen]
        return self._batch(chosen // self._size)[chosen % self._size]

    def __iter__(self) -> Iterator[np.ndarray]:
        for first in range(0, self._count, self._size):
            images = self._batch(first // self._size)
            self._progress("survey", first + len(images), self._count)
            yield from images


def survey_views(
    scene: "Scene", rig: "Rig | None" = None, spacing: float = SURVEY_SPACING, progress: Progress = silent
) -> Views:
    """Panoramas of the empty scene on the free points of a square grid, with `Rig()` if no rig is given."""
    from .camera.rig import Rig

    rig, poses = Rig.from_options(rig), scene.grid(spacing)
    if not len(poses):
        raise InputError(f"no point of a {spacing:g} m grid lies on the floor of {scene.name}: survey closer")
    mask = rig.optics.mask
    masks = None if mask.all() else np.broadcast_to(mask, (len(poses), *mask.shape))
    return Views(_Panoramas(scene, rig, poses, progress), poses, masks, rig.optics, scene.floor)


def survey_map(
    scene: "Scene", rig: "Rig | None" = None, spacing: float = SURVEY_SPACING, progress: Progress = silent
) -> "spinspace.Map":
    """The map of `survey_views`."""
    from .camera.rig import Rig

    views = survey_views(scene, rig, spacing, progress)

    def build() -> Bundle:
        return spinspace.Map.build(*views).to_bundle()

    folders = Path(spinspace.__file__).parent, Path(__file__).parent / "camera"
    key = fingerprint(
        scene.key, views.poses, Rig.from_options(rig).to_dict(), *map(code_fingerprint, folders)
    )
    return spinspace.Map.from_bundle(cached("map", key, build))
