"""The camera in a scene."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scenes.light import LightMap
from scenes.scene import Scene
from spinspace.pose import finite_array

from .bodies import Bodies
from .develop import Film
from .frame import Frame
from .render.geometry import clear, place
from .render.model import scene_layer
from .render.raster import draw
from .render.shade import pack_light, shade
from .render.sight import cylinder_sight
from .rig import Rig


class Camera:
    """Renders a scene, and bodies in it, through a rig."""

    def __init__(self, scene: Scene, rig: Rig | None = None, seed: Any = 0) -> None:
        self.scene, self.rig = scene, Rig.from_options(rig)
        self._layer = scene_layer(scene)
        self._sight = cylinder_sight(self.rig.optics, 1, self.rig.samples > 1)
        self._film = Film(np.ones(self.rig.optics.shape), self.rig.effects.noise)
        self._view = np.zeros(12, np.float32)
        self.set_light(scene.light)
        self.reseed(seed)

    def set_light(self, light: LightMap | None) -> None:
        self._light = pack_light(light)

    def reseed(self, seed: Any) -> None:
        self._rng = np.random.default_rng(seed)

    def render(
        self, pose: ArrayLike, bodies: Bodies | None = None, velocity: Any = None, ring: bool = False
    ) -> Frame:
        x, y, yaw = finite_array("the pose", pose, (3,)).tolist()
        width, sight, view = self.rig.width, self._sight, self._view
        roll, rest = divmod(round(yaw / math.tau * width * 65536), 65536)
        angle = rest / 65536 * math.tau / width
        cos, sin = math.cos(angle), math.sin(angle)
        view[:] = cos, -sin, 0, sin, cos, 0, 0, 0, 1, x, y, self.rig.mount_height
        layers = [self._layer] + ([bodies.layer] if bodies is not None and bodies.meshes else [])
        clear(sight)
        for number, layer in enumerate(layers):
            place(layer, view)
            draw(sight, layer, number)
        for number, layer in enumerate(layers):
            shade(sight, layer, number, number > 0, self._light, view)
        return Frame(*self._film.develop(sight.image, roll % width, 1.0, int(self._rng.random() * 2**31)))

    def render_many(self, poses: ArrayLike) -> list[Frame]:
        return [self.render(pose) for pose in np.asarray(poses)]
