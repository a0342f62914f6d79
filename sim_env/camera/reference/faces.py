"""Flat pictures that together hold a set of directions: how ordinary renderers make a panorama."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

NEAR_M, FAR_M = 0.02, 1000.0
# Each face's right, up and backward axes in the camera's frame: four sides, then the top and the bottom.
_AXES = np.array(
    [
        ((0, -1, 0), (0, 0, 1), (-1, 0, 0)),
        ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
        ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
        ((-1, 0, 0), (0, 0, 1), (0, 1, 0)),
        ((0, -1, 0), (-1, 0, 0), (0, 0, -1)),
        ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    ],
    np.float64,
)
# TinyRenderer drops a triangle that has a corner exactly in the eye's plane, so no face is quite upright.
_AXES = _AXES @ Rotation.from_rotvec((0.0011, 0.0007, 0.0013)).as_matrix()
# The sides are made this tall before a top or bottom face is added.
_STEEPEST = 1.5
_MAX_SIDE = 4096


class Face(NamedTuple):
    axes: np.ndarray  # (3, 3)
    bounds: np.ndarray  # (2, 2): left and bottom, right and top, at unit depth
    size: tuple[int, int]  # width, height
    rays: np.ndarray  # The numbers of the directions that it holds.
    pixels: np.ndarray  # For each, its pixel in the flattened picture, whose row 0 is the top.

    def view_matrix(self, rotation: np.ndarray, eye: np.ndarray) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3] = self.axes @ rotation.T
        matrix[:3, 3] = -matrix[:3, :3] @ eye
        return matrix


def frustum(bounds: np.ndarray, near: float = NEAR_M, far: float = FAR_M) -> np.ndarray:
    """OpenGL's projection matrix for these bounds at unit depth."""
    matrix = np.zeros((4, 4))
    matrix[[0, 1], [0, 1]] = 2 / (bounds[1] - bounds[0])
    matrix[:2, 2] = (bounds[1] + bounds[0]) / (bounds[1] - bounds[0])
    matrix[2, 2:], matrix[3, 2] = np.array((far + near, 2 * far * near)) / (near - far), -1
    return matrix


def cover(directions: np.ndarray, pixels: float) -> list[Face]:
    """The faces that hold directions `(N, 3)`, with about this many square pixels in all."""
    owners = (directions @ -_AXES[:, 2].T / (1, 1, 1, 1, _STEEPEST, _STEEPEST)).argmax(axis=1)
    shares = []
    for number in np.unique(owners):
        rays = np.flatnonzero(owners == number)
        local = directions[rays] @ _AXES[number].T
        points = local[:, :2] / -local[:, 2:]
        shares.append((_AXES[number], np.array((points.min(0) - 1e-3, points.max(0) + 1e-3)), rays, points))
    density = math.sqrt(pixels / sum(np.prod(bounds[1] - bounds[0]) for _, bounds, _, _ in shares))
    faces = []
    for axes, bounds, rays, points in shares:
        width, height = np.clip(np.rint((bounds[1] - bounds[0]) * density), 2, _MAX_SIDE).astype(int).tolist()
        column, row = ((points - bounds[0]) / (bounds[1] - bounds[0]) * (width, height)).astype(int).T
        faces.append(Face(axes, bounds, (width, height), rays, (height - 1 - row) * width + column))
    return faces
