"""`SpinNav-v0`: drive to a goal among people, knowing only an estimate of the pose."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import EzPickle

import spinspace
from scenes.scene import Scene
from spinspace.errors import InputError, require_choice
from spinspace.estimate import Estimate
from spinspace.pose import finite_array

from ..camera.frame import Frame
from ..world.specs import MAX_RANGE_M, MAX_SPEED, MAX_TURN_RATE, SECTORS, STEP_S
from ..world.world import World
from .belief import Belief
from .observations import Vectors, space_of
from .settings import EnvSettings
from .site import Site, Stages, rig_of
from .sources import source_factory
from .task import Task, checked_pose, draw_task, far_pose

Observation = dict[str, np.ndarray]
_RESET_OPTIONS = ("start", "goal", "continue")


class SpinNavEnv(gymnasium.Env[Observation, np.ndarray], EzPickle):
    """A differential-drive robot with a panoramic camera, in a scene where people walk.

    ## Action Space
    Forward and turning speed from -1 to 1, as shares of 0.5 m/s and 1.5 rad/s, held for 0.1 s.

    ## Observation Space
    A flat `Dict` of the chosen `observations`: `pose`, `uncertainty`, `goal`, `ranges` and `odometry`
    by default, and `panorama` and `waypoint` on request. All but the senses rest on the estimate.

    ## Rewards
    The metres of true shortest path gained, less 0.01 a step and 0.1 a contact, plus 5 for a success.

    ## Starting State
    A start and a goal at least 3 m apart by path, unless `options` give `start` or `goal`.

    ## Episode End
    Terminated when the estimate comes within 0.1 m of the goal: a success if the truth is within 0.2 m.
    Truncated after 30 s plus three times what the shortest path takes at full speed.

    ## Arguments
    The fields of `EnvSettings`, and `render_mode`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_S)}  # noqa: RUF012

    def __init__(
        self, scene: Any = EnvSettings.scene, *, render_mode: str | None = None, **options: Any
    ) -> None:
        EzPickle.__init__(self, scene, render_mode=render_mode, **options)
        if render_mode is not None:
            require_choice("render mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.settings = settings = EnvSettings.from_options(scene=scene, **options)
        self.rig = rig_of(settings.rig)
        self._make_source = source_factory(settings.pose_source, settings.pose_noise)
        self.action_space = Box(-1, 1, (2,), np.float32)
        self.observation_space: Any = Dict({name: space_of(name, self.rig) for name in settings.observations})
        self._vectors = Vectors(settings.observations)
        self._stages = Stages(settings, self.rig)
        self._scene_index, self._stage = 0, self._stages.first
        self.world = World(self.scene, settings.people)
        self._task: Task | None = None
        self._frame: Frame | None = None

    @property
    def scene(self) -> Scene:
        """This episode's scene, with its furniture where it now stands."""
        return self._stage.scene

    @property
    def site(self) -> Site:
        return self._stage.site

    @property
    def map(self) -> "spinspace.Map":
        return self.site.map

    @property
    def task(self) -> Task:
        return self._require_episode()

    @property
    def estimate(self) -> Estimate:
        self._require_episode()
        return self._belief.estimate

    @property
    def frame(self) -> Frame:
        """What the camera sees now. If nothing else uses it, it is drawn only when asked for."""
        self._require_episode()
        self._frame = self._frame or self._look()
        return self._frame

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode. With the option `continue`, only the goal is new, and nothing moves."""
        super().reset(seed=seed)
        options = options or {}
        for name in options:
            require_choice("reset option", name, _RESET_OPTIONS)
        self.world.client.require_open()
        # Each use has a stream of its own, so that no setting shifts what the others draw.
        task_rng, self._carry_rng, *rngs = np.random.default_rng(self.np_random.integers(2**63)).spawn(6)
        if not options.get("continue"):
            self._begin(options.get("start"), options.get("goal"), task_rng, *rngs)
        elif self._task is None or options.get("start") is not None:
            raise InputError("continue goes on from where an earlier episode ended, and takes no start")
        else:
            _, self._task = draw_task(self.scene, task_rng, self.world.robot.pose, options.get("goal"))
        # If it is carried at all, then before it can have arrived.
        chance, share = self._carry_rng.random(2)
        is_carried = chance < self.settings.carry_probability
        self._carry_step = (
            1 + int(0.8 * share * self.task.shortest_path / MAX_SPEED / STEP_S) if is_carried else -1
        )
        self._was_carried = False
        return self._observe(), self._info(contact=False)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        task, world, belief = self.task, self.world, self._belief
        speed, turn_rate = _speeds(action)
        before = world.robot.pose
        contact = world.step(speed, turn_rate)
        belief.feel(before, world.robot.pose)
        reward = task.score(before, world.robot.pose, contact)
        if task.steps == self._carry_step:
            self.carry()
        self._sense()
        reward += task.judge(belief.estimate.pose, world.robot.pose)
        return self._observe(), reward, task.has_arrived, task.is_late, self._info(contact)

    def carry(self, pose: Any = None) -> None:
        """Set the robot down at `pose`, or far from both here and the goal. Odometry tells nothing of it."""
        task = self.task
        pose = self._far_and_clear() if pose is None else checked_pose(self.scene, "the pose", pose)
        self.world.place(pose)
        task.resume_from(pose)
        self._was_carried = True

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from .picture import draw_picture

        return draw_picture(self.scene, self.frame, self.world, self.estimate, self.task.goal)

    def close(self) -> None:
        self._task = None
        self.world.close()

    def _require_episode(self) -> Task:
        if self._task is None:
            raise gymnasium.error.ResetNeeded("the environment is closed, or has not been reset")
        return self._task

    def _begin(self, start: Any, goal: Any, *rngs: np.random.Generator) -> None:
        task_rng, scene_rng, people_rng, belief_rng, camera_rng = rngs
        index, stage = self._stages.draw(scene_rng)
        start = None if start is None else checked_pose(stage.scene, "the start", start)
        start, task = draw_task(stage.scene, task_rng, start, goal)
        self._task, self._scene_index, self._stage = None, index, stage
        self.world.reset(start, people_rng, stage.scene)
        is_known = self.settings.start == "known"
        self._belief = Belief(self._make_source, self.site, self.world.robot.pose, is_known, belief_rng)
        self._uses_camera = self._belief.uses_camera or "panorama" in self.settings.observations
        self._unused_rngs: tuple[np.random.Generator, ...] = scene_rng, camera_rng
        self._sense()
        self._task = task

    def _far_and_clear(self) -> tuple[float, float, float]:
        """Of some poses far from the goal and clear of people, the one farthest from the robot."""
        poses = [far_pose(self.scene, self.task.field, self._carry_rng) for _ in range(8)]
        here = self.world.robot.pose[:2]
        return max(
            poses, key=lambda pose: (min(self.world.person_gap(pose), 0.1), min(math.dist(pose[:2], here), 2))
        )

    def _sense(self) -> None:
        self._frame = self._look() if self._uses_camera else None
        self._belief.update(self.world.robot.pose, self._frame)

    def _look(self) -> Frame:
        camera, world = self._stage.camera, self.world
        if self._unused_rngs:
            light_rng, camera_rng = self._unused_rngs
            self._unused_rngs = ()
            camera.reseed(camera_rng)
            if self.settings.light_change:
                from scenes.change import relight

                camera.set_light(relight(self.scene, light_rng, self.settings.light_change).light)
        bodies = world.crowd.bodies if self.settings.people else None
        return camera.render(world.robot.pose, bodies, world.robot.velocity)

    def _observe(self) -> Observation:
        names, task = self.settings.observations, self.task
        waypoint = task.field.waypoint(self._belief.estimate.pose).tolist() if "waypoint" in names else ()
        observation = self._vectors.observe(self._belief, goal=task.goal, waypoint=waypoint)
        if "ranges" in names:
            observation["ranges"] = np.empty(SECTORS, np.float32)
            self.world.read_ranges(observation["ranges"])
        if "panorama" in names:
            observation["panorama"] = self.frame.rgb.copy()
        return observation

    def _info(self, contact: bool) -> dict[str, Any]:
        task = self.task
        return self._belief.info(self.world.robot.pose, self._frame if self._uses_camera else None) | {
            "goal": np.array(task.goal),
            "is_success": task.is_success,
            "contact": contact,
            "carried": self._was_carried,
            "person_distance": min(self.world.person_distance, MAX_RANGE_M),
            "path_length": task.path_length,
            "shortest_path": task.shortest_path,
            "scene_index": self._scene_index,
        }


def _speeds(action: Any) -> tuple[float, float]:
    """Metres and radians a second. An action past the limits is clipped, as a motor would."""
    is_plain = type(action) is np.ndarray and action.shape == (2,) and action.dtype.kind == "f"
    forward, turn = action.tolist() if is_plain else (math.nan, math.nan)
    if not math.isfinite(forward + turn):
        forward, turn = finite_array("the action", action, (2,)).tolist()
    return MAX_SPEED * min(max(forward, -1.0), 1.0), MAX_TURN_RATE * min(max(turn, -1.0), 1.0)
