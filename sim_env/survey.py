"""The map of a scene: surveyed with a rig, built once, and then read from the cache."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import spinspace
from spinspace.errors import InputError
from spinspace.storage.cache import Bundle, cached, code_fingerprint, fingerprint

from .progress import Progress, silent

if TYPE_CHECKING:
    from scenes.scene import Scene

    from .camera.rig import Rig

SURVEY_SPACING = 0.3
_BATCH = 256


def survey_map(
    scene: "Scene", rig: "Rig | None" = None, spacing: float = SURVEY_SPACING, progress: Progress = silent
) -> "spinspace.Map":
    """The map of panoramas taken on a square grid of the empty scene, with `Rig()` if no rig is given."""
    from .camera.camera import Camera
    from .camera.rig import Rig

    rig = Rig.from_options(rig)
    poses = scene.grid(spacing)
    if not len(poses):
        raise InputError(f"no point of a {spacing:g} m grid lies on the floor of {scene.name}: survey closer")

    def panoramas(camera: Camera) -> Iterator[np.ndarray]:
        for first in range(0, len(poses), _BATCH):
            progress("survey", first, len(poses))
            yield from (frame.rgb for frame in camera.render_many(poses[first : first + _BATCH]))
        progress("survey", len(poses), len(poses))

    def build() -> Bundle:
        images = panoramas(Camera(scene, rig))
        return spinspace.Map.build(images, poses, optics=rig.optics, floor=scene.floor).to_bundle()

    code = [
        code_fingerprint(folder)
        for folder in (Path(spinspace.__file__).parent, Path(__file__).parent / "camera")
    ]
    return spinspace.Map.from_bundle(cached("map", fingerprint(scene.key, poses, rig.to_dict(), code), build))
