"""The camera on a link of a body in the user's world."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from spinspace.errors import InputError

from ..bullet import Client
from ..camera.exposure import Stage
from ..camera.frame import Frame, Label
from ..camera.imager import Imager, Seed
from ..camera.reference import BulletWorld
from ..camera.render.model import empty_layer
from ..camera.render.shade import pack_light
from ..camera.rig import Rig
from .contents import Contents, base_inertial, body_ids, link_poses


class Sensor:
    """A rig on a link. It only ever reads the world."""

    def __init__(
        self, client: Client, body: int, link: int, rig: Rig, seed: Seed, labels: Mapping[int, Label]
    ) -> None:
        self._client, self.body, self.link, self.rig = client, body, link, rig
        self._require_link(body_ids(client))
        self._contents = Contents(
            client, {body: Label.ROBOT} | {n: Label(name) for n, name in labels.items()}
        )
        world = BulletWorld(client, self._describe) if rig.renderer == "pybullet" else None
        self._imager = Imager(rig, seed, world)
        self._stage = Stage(empty_layer(), empty_layer(), pack_light(None))

    def render(self, ring: bool = False) -> Frame:
        """The panorama of the world as it is now. `ring` adds the mirror's raw image."""
        ids = body_ids(self._client)
        self._require_link(ids)
        stage = self._stage
        if self.rig.renderer != "pybullet":
            self._contents.update(ids)
            stage = Stage(stage.scene, self._contents.bodies().layer, stage.light)
        matrix = self._viewpoint()
        view = np.append(matrix[:3, :3], matrix[:3, 3]).astype(np.float32)
        twist = self._twist(matrix[:3, 3]) if self.rig.effects.motion_blur else None
        shot = self._imager.next_shot()
        frame = self._imager.frame(stage, view, 0, twist, shot)
        if ring:
            frame.ring = self._imager.ring(stage, view, twist, shot)
        return frame

    def viewpoint(self) -> np.ndarray:
        """The 4 x 4 matrix from the camera's frame (x forward, z up) to the world's."""
        self._require_link(body_ids(self._client))
        return self._viewpoint()

    def reseed(self, seed: Seed) -> None:
        """Restart the noise and the exposure's drift."""
        self._imager.reseed(seed)

    def refresh(self) -> None:
        """Read every body afresh. Only a new texture on a body of unchanged shape needs this."""
        self._contents.forget()

    def _viewpoint(self) -> np.ndarray:
        client = self._client
        (pose,) = link_poses(client, self.body, [self.link])
        position, orientation = pose[:3], pose[3:]
        matrix = _matrix(client, position, orientation)
        if self.link < 0 and (inertial := base_inertial(client.getDynamicsInfo(self.body, -1))):
            matrix = matrix @ np.linalg.inv(_matrix(client, *inertial))
        matrix[:3, 3] += self.rig.mount_height * matrix[:3, 2]
        return matrix

    def _twist(self, eye: np.ndarray) -> np.ndarray:
        if self.link < 0:
            centre = self._client.getBasePositionAndOrientation(self.body)[0]
            velocity, spin = self._client.getBaseVelocity(self.body)
        else:
            centre, *_, velocity, spin = self._client.getLinkState(
                self.body, self.link, computeLinkVelocity=1
            )
        return np.array((velocity + np.cross(spin, eye - centre), spin))

    def _describe(self, body: int) -> tuple[int, bool]:
        return self._contents.label(body, self._client.getDynamicsInfo(body, -1)[0]), True

    def _require_link(self, ids: list[int]) -> None:
        if not isinstance(self.body, Integral) or self.body not in ids:
            raise InputError(f"this PyBullet world has no body {self.body!r}")
        last = self._client.getNumJoints(self.body) - 1
        if not isinstance(self.link, Integral) or not -1 <= self.link <= last:
            raise InputError(
                f"body {self.body} has no link {self.link!r}: its links are -1, the base, to {last}"
            )


def _matrix(client: Client, position: Any, orientation: Any) -> np.ndarray:
    turn = client.getMatrixFromQuaternion(orientation)
    return np.array([(*turn[3 * row : 3 * row + 3], position[row]) for row in range(3)] + [(0, 0, 0, 1)])


def attach(
    client: Any,
    body: int,
    link: int = -1,
    rig: Rig | None = None,
    *,
    seed: Seed = 0,
    labels: Mapping[int, Label] | None = None,
) -> Sensor:
    """Put a camera `rig.mount_height` above the frame of a link, looking along its x.

    `client` is an id, a `BulletClient` or the `pybullet` module. `labels` gives bodies, by id, another
    label than the usual: ROBOT for `body`, BUILDING for a base without mass, and else FURNITURE.
    """
    return Sensor(Client.borrow(client), body, link, Rig.from_options(rig), seed, labels or {})
