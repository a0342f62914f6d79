"""Renders a shard's episodes: random poses, a survey grid, or a drive among people."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import spinspace
from scenes.scene import Scene
from spinspace.pose import between

from ..camera.camera import Camera
from ..camera.frame import Frame
from ..camera.rig import Rig
from ..survey import survey_map
from ..world.specs import STEP_S
from .plan import Episode, ShardPlan
from .settings import DatasetSettings
from .shards import ImageColumn

Columns = dict[str, np.ndarray]


class _Moment(NamedTuple):
    frame: Frame
    pose: Any
    odometry: Any
    occluded: float


class Studio:
    """A scene with its camera, kept from one shard to the next. No episode depends on an earlier one."""

    def __init__(
        self, scene: Scene, rig: Rig, settings: DatasetSettings, images: Mapping[str, ImageColumn]
    ) -> None:
        self._scene, self._rig, self._settings, self._images = scene, rig, settings, images
        self._camera = Camera(scene, rig)
        self._stacks: Columns = {}
        self._env: Any = None

    def close(self) -> None:
        if self._env is not None:
            self._env.close()

    def record(self, plan: ShardPlan) -> tuple[Columns, Columns]:
        """A shard's small columns and its images, which the next call overwrites."""
        # Touching fresh memory would cost more than writing the file does.
        if len(self._stacks.get("rgb", ())) < plan.frames:
            self._stacks = {
                name: np.empty((plan.frames, *c.shape), c.dtype) for name, c in self._images.items()
            }
        rows: dict[str, list[Any]] = defaultdict(list)
        for episode in plan.episodes:
            self._record_episode(episode, rows)
        counts = [episode.frames for episode in plan.episodes]
        values = {
            "scene": np.full(plan.frames, plan.scene["name"]),
            "split": np.repeat([episode.split for episode in plan.episodes], counts),
            "episode": np.repeat(np.array([episode.number for episode in plan.episodes], np.int32), counts),
            "time": np.concatenate([np.arange(count) / round(1 / STEP_S) for count in counts]),
            **{name: np.array(column, np.float64) for name, column in rows.items()},
        }
        return values, {name: stack[: plan.frames] for name, stack in self._stacks.items()}

    def _record_episode(self, episode: Episode, rows: dict[str, list[Any]]) -> None:
        settings = self._settings
        # Each use has a stream of its own, so that no setting shifts what the others draw.
        motion, sensor, light, belief = np.random.default_rng([episode.number, settings.seed]).spawn(4)
        self._camera.reseed(sensor)
        if settings.relight:
            from scenes.change import relight

            self._camera.set_light(relight(self._scene, light, settings.relight).light)
        locate = self._localizer(belief) if "estimate" in settings.extras else None
        moments = self._drive(episode, motion) if settings.mode == "drive" else self._visit(episode, motion)
        for row, moment in enumerate(moments, len(rows["pose"])):
            for name, stack in self._stacks.items():
                stack[row] = getattr(moment.frame, name)
            rows["pose"].append(moment.pose)
            rows["odometry"].append(moment.odometry)
            rows["occluded"].append(moment.occluded)
            if locate is not None:
                estimate = locate(moment.frame.rgb, moment.odometry, moment.frame.mask)
                rows["estimate"].append(estimate.pose.copy())
                rows["covariance"].append(estimate.covariance.flatten())
                rows["confidence"].append(estimate.confidence)

    def _localizer(self, rng: np.random.Generator) -> Any:
        """A tracker that starts lost for a drive. Unrelated poses are each located alone."""
        if self._settings.mode != "drive":
            return lambda image, odometry, mask: self._map.locate(image, mask)
        tracker = spinspace.Tracker(self._map, int(rng.integers(2**31)))
        tracker.reset()
        return tracker.update

    @cached_property
    def _map(self) -> "spinspace.Map":
        return survey_map(self._scene, self._rig)

    @cached_property
    def _grid(self) -> np.ndarray:
        return self._scene.grid(self._settings.spacing)

    def _visit(self, episode: Episode, rng: np.random.Generator) -> Iterator[_Moment]:
        """The camera is set down at each pose, so its odometry is the exact step."""
        if self._settings.mode == "grid":
            poses = self._grid[episode.start : episode.start + episode.frames]
        else:
            poses = self._scene.sample(episode.frames, rng)
        ring, plain = "ring" in self._images, poses.tolist()
        for pose, before, after in zip(poses, [plain[0], *plain[:-1]], plain, strict=True):
            yield _Moment(self._camera.render(pose, ring=ring), pose, between(before, after), 0.0)

    def _drive(self, episode: Episode, rng: np.random.Generator) -> Iterator[_Moment]:
        """The built-in controller, told the true pose, drives from one goal to the next."""
        if self._env is None:
            from ..env.spin_nav import SpinNavEnv
            from ..navigation.controller import Controller

            self._controller = Controller(self._scene)
            senses = (*Controller.observations, "odometry")
            self._env = SpinNavEnv(
                self._scene, people=self._settings.people, pose_source="truth", observations=senses
            )
        env, odometry = self._env, np.zeros(3)
        self._controller.reset()
        observation, _ = env.reset(seed=int(rng.integers(2**63)))
        for _ in range(episode.frames):
            robot, bodies = env.world.robot, env.world.crowd.bodies if self._settings.people else None
            frame = self._camera.render(robot.pose, bodies, robot.velocity, ring="ring" in self._images)
            yield _Moment(frame, tuple(robot.pose), odometry, frame.occluded)
            observation, _, arrived, late, _ = env.step(self._controller(observation))
            odometry = observation["odometry"].astype(np.float64)
            if arrived or late:
                observation, _ = env.reset(options={"continue": True})
