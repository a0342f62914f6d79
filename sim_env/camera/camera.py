"""The camera in a scene."""

import math
import os

import numpy as np
from numpy.typing import ArrayLike

from scenes.light import LightMap
from scenes.scene import Scene
from spinspace.errors import InputError
from spinspace.jit import on_all_cores
from spinspace.pose import finite_array

from .bodies import Bodies
from .exposure import Stage
from .frame import Frame
from .imager import Imager, Seed, Shot
from .render.model import empty_layer, scene_layer
from .render.shade import pack_light
from .rig import Rig

# Headings are rounded to this share of a column, so that rounding errors cannot tell equal ones apart.
_COLUMN_STEPS = 1 << 16
_MIN_FRAMES_A_THREAD = 8


class Camera:
    """Renders a scene, and bodies in it, through a rig. One camera serves one thread at a time."""

    def __init__(self, scene: Scene, rig: Rig | None = None, seed: Seed = 0) -> None:
        if not isinstance(scene, Scene):
            raise InputError(f"a camera needs a Scene, as from scenes.load, not {scene!r:.40}")
        self.scene, self.rig = scene, Rig.from_options(rig)
        self._bodies: Bodies | None = None
        self._world = None
        if self.rig.renderer == "pybullet":
            from .reference import SceneWorld

            self._world = SceneWorld(scene)
        self._imager = Imager(self.rig, seed, self._world)
        layer = scene_layer(scene) if self._world is None else empty_layer()
        self._stage = Stage(layer, empty_layer(), pack_light(scene.light))

    def set_light(self, light: LightMap | None) -> None:
        """Light the scene and the bodies with another light map, or with none."""
        self._stage = self._stage._replace(light=pack_light(light))

    def reseed(self, seed: Seed) -> None:
        """Restart the noise and the exposure's drift."""
        self._imager.reseed(seed)

    def render(
        self,
        pose: ArrayLike,
        bodies: Bodies | None = None,
        velocity: ArrayLike | None = None,
        ring: bool = False,
    ) -> Frame:
        """The panorama at `(x, y, yaw)`, with `bodies` where their poses put them.

        `velocity` (forward, left, turn; a second) makes motion blur. `ring` adds the mirror's raw image.
        """
        x, y, yaw = finite_array("the pose", pose, (3,)).tolist()
        twist = None
        if velocity is not None and self.rig.effects.motion_blur:
            forward, left, turn = finite_array("the velocity", velocity, (3,))
            cos, sin = math.cos(yaw), math.sin(yaw)
            twist = np.array(((cos * forward - sin * left, sin * forward + cos * left, 0), (0, 0, turn)))
        self._show(bodies)
        shot = self._imager.next_shot()
        frame = self._imager.frame(self._stage, *self._rolled_view(x, y, yaw), twist, shot)
        if ring:
            frame.ring = self._imager.ring(self._stage, self._view(x, y, yaw), twist, shot)
        return frame

    def render_many(
        self, poses: ArrayLike, bodies: Bodies | None = None, threads: int | None = None
    ) -> list[Frame]:
        """What `render` would give for each of the poses `(N, 3)` in turn, on all cores or on `threads`."""
        places = finite_array("the poses", poses, (None, 3)).tolist() if np.size(poses) else []
        self._show(bodies)
        jobs = [(place, self._imager.next_shot()) for place in places]
        threads = (
            min(threads or os.cpu_count() or 1, len(jobs) // _MIN_FRAMES_A_THREAD)
            if self._world is None
            else 1
        )
        if threads <= 1:
            return self._render_jobs(self._imager, self._stage, jobs)

        def render_share(number: int) -> list[Frame]:
            scene, moving, light = self._stage
            share = jobs[len(jobs) * number // threads : len(jobs) * (number + 1) // threads]
            return self._render_jobs(
                self._imager.private(), Stage(scene.private(), moving.private(), light), share
            )

        return [frame for share in on_all_cores(render_share, range(threads)) for frame in share]

    def _render_jobs(self, imager: Imager, stage: Stage, jobs: list[tuple[list[float], Shot]]) -> list[Frame]:
        return [imager.frame(stage, *self._rolled_view(*place), None, shot) for place, shot in jobs]

    def _show(self, bodies: Bodies | None) -> None:
        if not (bodies is None or isinstance(bodies, Bodies)):
            raise InputError(f"bodies must be a Bodies, as a crowd's are, not {bodies!r:.40}")
        if self._world is not None:
            self._world.show(bodies)
        elif bodies is not self._bodies:
            self._stage = self._stage._replace(bodies=bodies.layer.private() if bodies else empty_layer())
            self._bodies = bodies

    def _rolled_view(self, x: float, y: float, yaw: float) -> tuple[np.ndarray, int]:
        """A view within a column of heading 0, and the columns left over: turning is exactly rolling."""
        if not self._imager.symmetric:
            return self._view(x, y, yaw), 0
        width = self.rig.width
        roll, rest = divmod(round(yaw % math.tau / math.tau * width * _COLUMN_STEPS), _COLUMN_STEPS)
        return self._view(x, y, rest / _COLUMN_STEPS * math.tau / width), roll % width

    def _view(self, x: float, y: float, yaw: float) -> np.ndarray:
        if max(abs(x), abs(y)) > 1e9:
            raise InputError(f"the pose ({x:g}, {y:g}) is too far away to render")
        cos, sin = math.cos(yaw), math.sin(yaw)
        return np.array(
            (cos, -sin, 0.0, sin, cos, 0.0, 0.0, 0.0, 1.0, x, y, self.rig.mount_height), np.float32
        )
