"""The scenes that an environment draws from, with their maps and cameras, each made when first needed."""

import functools
import os
from typing import Any

import numpy as np

import scenes
import spinspace
from scenes.scene import Scene
from scenes.settings import positive
from spinspace.errors import InputError

from ..camera.camera import Camera
from ..camera.rig import MILD_NOISE, Rig
from ..survey import survey_map
from .settings import EnvSettings

ARRANGEMENTS = 8
"""Moving furniture costs as much as loading a scene, so episodes draw from this many ways of it."""
_KEPT = 16


def rig_of(rig: Any) -> Rig:
    """An environment's rig, which has mild noise unless another is asked for."""
    return Rig(effects=MILD_NOISE) if rig is None else Rig.from_options(rig)


class Site:
    """What a robot knows before it sets out: the `scene` as surveyed, its `rig`, and the `map`."""

    def __init__(self, scene: Scene, rig: Rig, spacing: float, given_map: Any = None) -> None:
        self.scene, self.rig, self._spacing = scene, rig, positive("survey_spacing", spacing)
        if given_map is not None:
            self.map = _checked_map(given_map, rig)

    @functools.cached_property
    def map(self) -> "spinspace.Map":
        return survey_map(self.scene, self.rig, self._spacing)


class Stage:
    """A site as an episode finds it: `scene` has the furniture where it stands now."""

    def __init__(self, site: Site, scene: Scene) -> None:
        self.site, self.scene = site, scene

    @functools.cached_property
    def camera(self) -> Camera:
        return Camera(self.scene, self.site.rig)


class Stages:
    """The stages of an environment's settings. Those used last stay in memory."""

    def __init__(self, settings: EnvSettings, rig: Rig) -> None:
        @functools.lru_cache(_KEPT)
        def site(index: int) -> Site:
            scene = _loaded(settings.scenes[index], settings)
            return Site(scene, rig, settings.survey_spacing, settings.map)

        @functools.lru_cache(_KEPT)
        def stage(index: int, arrangement: int) -> Stage:
            scene = site(index).scene
            if settings.furniture_change:
                from scenes.change import move_furniture

                scene = move_furniture(scene, np.random.default_rng(arrangement), settings.furniture_change)
            return Stage(site(index), scene)

        self._counts = len(settings.scenes), ARRANGEMENTS if settings.furniture_change else 1
        self._stage = stage
        # A mistyped name should fail now and not in the middle of training, as far as memory allows.
        for index in reversed(range(min(len(settings.scenes), _KEPT))):
            site(index)
        self.first = stage(0, 0)

    def draw(self, rng: np.random.Generator) -> tuple[int, Stage]:
        """A scene's place in the list, and its stage."""
        index, arrangement = (
            int(share * count) for share, count in zip(rng.random(2), self._counts, strict=True)
        )
        return index, self._stage(index, arrangement)


def _loaded(source: Any, settings: EnvSettings) -> Scene:
    if isinstance(source, str | os.PathLike):
        return scenes.load(source, **settings.scene_options)
    if not isinstance(source, Scene):
        raise InputError(f"a scene is a name, a path or a Scene, not {source!r:.60}")
    if settings.scene_options:
        raise InputError(f"scene_options cannot change {source.name}, which is loaded already")
    return source


def _checked_map(given: Any, rig: Rig) -> "spinspace.Map":
    if isinstance(given, str | os.PathLike):
        given = spinspace.Map.load(given)
    if not isinstance(given, spinspace.Map):
        raise InputError(f"map must be a Map or its file, not {given!r:.60}")
    if tuple(given.shape) != (rig.height, rig.width) or given.optics not in (None, rig.optics):
        made_for = given.optics or "panoramas of {1} x {0}".format(*given.shape)
        raise InputError(f"the map was made for other optics: {made_for}, where the rig has {rig.optics}")
    return given
