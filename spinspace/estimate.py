"""What the localizer answers."""

from dataclasses import dataclass

import numpy as np

RIGHT_WITHIN_M = 0.5


@dataclass(frozen=True, eq=False, slots=True)
class Estimate:
    """A pose `(x, y, yaw)` with its `(3, 3)` covariance.

    `confidence` is the probability that the position is within 0.5 m of the truth. `inliers` is
    `(H, W)` bool, True for the pixels that agree with the map.
    """

    pose: np.ndarray
    covariance: np.ndarray
    confidence: float
    inliers: np.ndarray
