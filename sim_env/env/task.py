"""One goal to reach: how it is drawn, when the episode ends, and what it pays."""

import math
from typing import Any

import numpy as np

from scenes.floor.paths import DistanceField
from scenes.scene import Scene
from spinspace.errors import InputError
from spinspace.pose import finite_array

from ..world.robot import Pose
from ..world.specs import MAX_SPEED, STEP_S
from .settings import ARRIVAL_M, LEAST_PATH_M, SUCCESS_M

SUCCESS_REWARD = 5.0
STEP_COST = 0.01
CONTACT_COST = 0.1

_SPARE_TIME_S = 30.0
_TIME_FACTOR = 3.0  # Times the time that the shortest path takes at full speed.
_CANDIDATES = 32
_SWEEPS = 3


class Task:
    """The score of one episode. The reward is the metres of shortest path gained, less the costs."""

    def __init__(self, field: DistanceField, start: Pose) -> None:
        self.field = field
        self.goal: tuple[float, float] = tuple(field.goal.tolist())
        self.shortest_path = self._remaining = field.distance(start)
        self.steps, self.step_limit = 0, _steps_for(self.shortest_path)
        self.path_length = 0.0
        self.is_success = self.has_arrived = False

    @property
    def is_late(self) -> bool:
        return self.steps >= self.step_limit and not self.has_arrived

    def score(self, before: Pose, after: Pose, contact: bool) -> float:
        """Record a true move, and give its reward."""
        self.steps += 1
        self.path_length += math.hypot(after[0] - before[0], after[1] - before[1])
        remaining = self.field.distance(after)
        gain, self._remaining = self._remaining - remaining, remaining
        return gain - STEP_COST - CONTACT_COST * contact

    def judge(self, believed: np.ndarray, truth: Pose) -> float:
        """End the episode if the robot believes that it has arrived, and give the reward for that."""
        self.has_arrived = math.dist(believed.tolist()[:2], self.goal) <= ARRIVAL_M
        self.is_success = self.has_arrived and math.dist(truth[:2], self.goal) <= SUCCESS_M
        return SUCCESS_REWARD * self.is_success

    def resume_from(self, pose: Pose) -> None:
        """After being carried: the jump earns nothing, and the way from here is added to what was covered."""
        covered = max(self.shortest_path - self._remaining, 0.0)
        self._remaining = self.field.distance(pose)
        self.shortest_path = covered + self._remaining
        self.step_limit = self.steps + _steps_for(self._remaining)


def checked_pose(scene: Scene, name: str, values: Any) -> Pose:
    x, y, yaw = finite_array(name, values, (3,)).tolist()
    if not scene.is_free((x, y)):
        raise InputError(
            f"{name} ({x:g}, {y:g}) is inside a wall or furniture, or off the floor of {scene.name}"
        )
    return x, y, yaw


def draw_task(scene: Scene, rng: np.random.Generator, start: Pose | None, goal: Any) -> tuple[Pose, Task]:
    """A start and its task. Whichever end is None is drawn far enough from the other."""
    if goal is not None:
        x, y = finite_array("the goal", goal, (2,)).tolist()
        if not scene.is_free((x, y)):
            raise InputError(
                f"the goal ({x:g}, {y:g}) is unreachable: the robot cannot get there in {scene.name}"
            )
        field = scene.distance_field((x, y))
        start = start or far_pose(scene, field, rng)
    elif start is not None:
        field = scene.distance_field(far_pose(scene, scene.distance_field(start[:2]), rng)[:2])
    else:
        start = tuple(scene.sample(1, rng)[0].tolist())
        # The middle of a small room is near everything, so the farthest point from it becomes the goal.
        for _ in range(_SWEEPS):
            field = scene.distance_field(start[:2])
            start = far_pose(scene, field, rng)
            if field.distance(start) >= LEAST_PATH_M:
                break
    return start, Task(field, start)


def far_pose(scene: Scene, field: DistanceField, rng: np.random.Generator) -> Pose:
    """A pose at least `LEAST_PATH_M` from the field's goal, or failing that the farthest of many."""
    seen = []
    for count in (_CANDIDATES, _CANDIDATES**2):
        for x, y, yaw in scene.sample(count, rng).tolist():
            if (distance := field.distance((x, y))) >= LEAST_PATH_M:
                return x, y, yaw
            seen.append((distance, (x, y, yaw)))
    return max(seen)[1]


def _steps_for(path: float) -> int:
    return math.ceil((_SPARE_TIME_S + _TIME_FACTOR * path / MAX_SPEED) / STEP_S)
