"""Parts of the vehicle in view. They would match in every place, and so make wrong ones look right."""

import numpy as np

from .layers import MASKED
from .match import NOISE

_SAMPLE_PLACES, _FEWEST_PLACES = 300, 12
_LEAST_SPREAD_M = 0.4
# The mean correlation between a patch in two unrelated places. Far things that guide the fit reach 0.6.
_ALIKE = 0.7


def vehicle_patches(patches: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """`(patches,)` bool: those with the same texture wherever the robot goes and however it turns.

    None are named in a survey along one line at one heading, where a corridor's walls look the same too.
    """
    sample = np.linspace(0, len(poses) - 1, min(len(poses), _SAMPLE_PLACES)).astype(int)
    xy, turned = poses[sample, :2], abs(np.exp(2j * poses[sample, 2]).mean()) < 0.5
    if len(sample) < _FEWEST_PLACES or not (
        turned or np.linalg.eigvalsh(np.cov(xy.T))[0] > _LEAST_SPREAD_M**2
    ):
        return np.zeros(patches.shape[2], bool)
    values = patches[sample].astype(np.float32)
    texture = (values - values.mean(axis=1, keepdims=True)) * (values != MASKED).all(axis=1, keepdims=True)
    texture /= np.sqrt(np.square(texture).sum(axis=1, keepdims=True) + NOISE)
    alike = (np.square(texture.sum(axis=0)) - np.square(texture).sum(axis=0)).sum(axis=0)
    return alike > _ALIKE * len(sample) * (len(sample) - 1)
