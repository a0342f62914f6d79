"""What the robot believes of its pose during one episode, and the senses that it comes from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spinspace.estimate import Estimate
from spinspace.pose import wrap

from ..camera.frame import Frame
from ..world.robot import Pose
from .odometer import Odometer
from .site import Site
from .sources import Oracle, blind_guess

START_SPREAD = (0.05, 0.05, 0.03)
"""How wrong a known start is: standard deviations in metres, metres and radians."""


class Belief:
    """The odometer and the pose source. Their noise depends on `rng` alone, so sources are paired."""

    estimate: Estimate

    def __init__(
        self,
        make_source: Callable[[Site, int], Any],
        site: Site,
        truth: Pose,
        is_start_known: bool,
        rng: np.random.Generator,
    ) -> None:
        start = rng.normal(truth, START_SPREAD)
        start[2] = wrap(start[2])
        self._given_start = start if is_start_known else None
        self._source = make_source(site, int(rng.integers(2**31)))
        self._odometer = Odometer(start if is_start_known else blind_guess(site)[0], rng)
        self._is_oracle = isinstance(self._source, Oracle)
        self.uses_camera = not self._is_oracle and getattr(self._source, "uses_camera", True)
        self.odometry = np.zeros(3)
        if not self._is_oracle:
            self._source.reset(
                *((start.copy(), np.diag(START_SPREAD) ** 2) if is_start_known else (None, None))
            )

    def feel(self, before: Pose, after: Pose) -> None:
        """Take the odometry of a true move."""
        self.odometry = self._odometer.measure(before, after)

    def update(self, truth: Pose, frame: Frame | None) -> None:
        """Estimate the pose from the last odometry and this frame."""
        if self._is_oracle:
            self.estimate = self._source.read(truth)
        elif self.uses_camera and frame is not None:
            self.estimate = self._source.update(frame.rgb, self.odometry, frame.mask)
        else:
            self.estimate = self._source.update(None, self.odometry, None)

    def info(self, truth: Pose, frame: Frame | None) -> dict[str, Any]:
        info: dict[str, Any] = {
            "true_pose": np.array(truth),
            "estimated_pose": self.estimate.pose.copy(),
            "odometry_pose": self._odometer.pose.copy(),
        }
        if self._given_start is not None:
            info["given_start"] = self._given_start.copy()
        if frame is not None:
            info["occluded"] = frame.occluded
        return info
