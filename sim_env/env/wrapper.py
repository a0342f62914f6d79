"""The panoramic sensor and a pose estimate, added to a user's own PyBullet environment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict
from gymnasium.utils import RecordConstructorArgs

from scenes.scene import Scene
from spinspace.errors import InputError, require_choice
from spinspace.estimate import Estimate

from ..bullet import Client
from ..camera.frame import Frame, Label
from ..plugin.contents import Contents, body_ids
from ..plugin.sensor import attach
from ..plugin.static import scene_from
from ..world.robot import Pose
from .belief import Belief
from .observations import Vectors, space_of
from .settings import STARTS, EnvSettings, chosen_observations
from .site import Site, rig_of
from .sources import source_factory

_OBSERVATIONS = ("pose", "uncertainty", "odometry", "panorama")
_LANDMARK_M = 0.5  # A smaller static body, such as a goal's marker, may move without a new survey.
_SAME_HEIGHT_M = 0.05


class Localized(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Adds the chosen `observations` to an environment's, and the true and estimated pose to its `info`.

    The rig sits on `link` of `body` in `client`. Each of these three is the value, the name of an
    attribute of `env.unwrapped`, or a function of `env.unwrapped`, and is looked up after every reset.
    The world's static bodies are surveyed at the first reset and whenever a reset has changed them,
    unless `scene` or `map` is given. An observation that is no `Dict` goes under the key "observation".
    """

    site: Site
    frame: Frame | None

    def __init__(
        self,
        env: gymnasium.Env,
        client: Any,
        body: Any,
        link: Any = -1,
        rig: Any = None,
        *,
        observations: Sequence[str] = _OBSERVATIONS[:2],
        pose_source: Any = EnvSettings.pose_source,
        start: str = EnvSettings.start,
        scene: Scene | None = None,
        map: Any = None,
        survey_spacing: float = EnvSettings.survey_spacing,
        pose_noise: tuple[float, float] = EnvSettings.pose_noise,
    ) -> None:
        self._getters = [_getter(value) for value in (client, body, link)]
        # Gymnasium copies these deeply, and a copied BulletClient disconnects the original as it goes.
        RecordConstructorArgs.__init__(
            self, client=client if isinstance(client, str | int) else self._getters[0], body=body, link=link,
            rig=rig, observations=observations, pose_source=pose_source, start=start, scene=scene, map=map,
            survey_spacing=survey_spacing, pose_noise=pose_noise, _disable_deepcopy=True,
        )  # fmt: skip
        super().__init__(env)
        require_choice("start", start, STARTS)
        self._rig, self._is_start_known = rig_of(rig), start == "known"
        self._scene, self._map, self._spacing = scene, map, survey_spacing
        self._make_source = source_factory(pose_source, pose_noise)
        self._names = chosen_observations(observations, _OBSERVATIONS)
        self._vectors = Vectors(self._names)
        self._is_dict = isinstance(env.observation_space, Dict)
        theirs = (
            env.observation_space.spaces
            if isinstance(env.observation_space, Dict)
            else {"observation": env.observation_space}
        )
        if taken := [name for name in self._names if name in theirs]:
            raise InputError(
                f"the environment has an observation {taken[0]!r} already: rename it, or leave ours out"
            )
        self.observation_space = Dict({**theirs, **{name: space_of(name, self._rig) for name in self._names}})
        self._rng = np.random.default_rng()
        self._mount: tuple[Any, ...] = ()
        self._surveyed: np.ndarray | None = None
        self._belief: Belief | None = None

    @property
    def estimate(self) -> Estimate:
        return self._begun().estimate

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        belief_rng, camera_rng = self._rng.spawn(2)
        try:
            client, body, link = (get(self.env.unwrapped) for get in self._getters)
        except AttributeError as error:
            raise InputError(f"cannot find the client, body or link: {error}") from error
        if (client, body, link) != self._mount:  # A new sensor would have to read every body again.
            self.sensor, self._mount = attach(client, body, link, self._rig), (client, body, link)
        self.sensor.reseed(camera_rng)
        self._find_site(Client.borrow(client), body)
        self._pose = self._true_pose()
        self._belief = Belief(self._make_source, self.site, self._pose, self._is_start_known, belief_rng)
        return self._add_to(observation, info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        belief = self._begun()
        observation, reward, terminated, truncated, info = self.env.step(action)
        before, self._pose = self._pose, self._true_pose()
        belief.feel(before, self._pose)
        observation, info = self._add_to(observation, info)
        return observation, reward, terminated, truncated, info

    def _begun(self) -> Belief:
        if self._belief is None:
            raise gymnasium.error.ResetNeeded("the environment has not been reset")
        return self._belief

    def _true_pose(self) -> Pose:
        (cos, _, _, x), (sin, _, _, y) = self.sensor.viewpoint()[:2].tolist()
        return x, y, math.atan2(sin, cos)

    def _find_site(self, client: Client, body: int) -> None:
        height = float(self.sensor.viewpoint()[2, 3]) - _drop(client, body)
        is_given = self._scene is not None or self._map is not None
        landmarks = np.empty((0, 6)) if is_given else _landmarks(client, body)
        is_same = self._surveyed is not None and np.array_equal(landmarks, self._surveyed)
        if not is_same or abs(height - self.site.rig.mount_height) > _SAME_HEIGHT_M:
            scene = self._scene or scene_from(client, exclude=(body,))
            self.site = Site(
                scene, replace(self._rig, mount_height=round(height, 2)), self._spacing, self._map
            )
            self._surveyed = landmarks

    def _add_to(self, observation: Any, info: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        belief = self._begun()
        self.frame = self.sensor.render() if belief.uses_camera or "panorama" in self._names else None
        belief.update(self._pose, self.frame)
        ours = self._vectors.observe(belief)
        if self.frame is not None and "panorama" in self._names:
            ours["panorama"] = self.frame.rgb.copy()
        theirs = observation if self._is_dict else {"observation": observation}
        return {**theirs, **ours}, {**info, **belief.info(self._pose, self.frame)}


def _getter(value: Any) -> Any:
    return attrgetter(value) if isinstance(value, str) else value if callable(value) else lambda _: value


def _drop(client: Client, robot: int) -> float:
    """How far a robot has yet to fall: many are spawned in the air, which is no height to survey at."""
    if not (
        client.getDynamicsInfo(robot, -1)[0] and client.getPhysicsEngineParameters()["gravityAccelerationZ"]
    ):
        return 0.0
    return max(min(client.getAABB(robot, link)[0][2] for link in range(-1, client.getNumJoints(robot))), 0.0)


def _landmarks(client: Client, robot: int) -> np.ndarray:
    """The bounding boxes `(N, 6)` of the large static bodies, in an order that ignores their ids."""
    contents = Contents(client, {robot: Label.ROBOT})
    boxes = [
        client.getAABB(body)
        for body in body_ids(client)
        if contents.label(body, client.getDynamicsInfo(body, -1)[0]) == Label.BUILDING
    ]
    large = [box for box in np.reshape(boxes, (-1, 2, 3)) if (box[1] - box[0]).max() >= _LANDMARK_M]
    return np.unique(np.reshape(large, (-1, 6)).round(2), axis=0)
