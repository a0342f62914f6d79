"""The floor's outline, raised to the robot's height as concave PyBullet bodies.

Colliding with this in place of the scene's triangles makes table tops stop the robot as legs do,
closes the holes of a scan, leaves no bump to stick on, and costs the same for any mesh.
"""

import numpy as np

from ..bullet import Client

# PyBullet silently drops vertices past 8,192 on macOS, and each segment has four.
_SEGMENTS_A_BODY = 2000
_QUAD = np.array([0, 1, 2, 0, 2, 3])


def add_walls(client: Client, segments: np.ndarray, height: float) -> list[int]:
    """Add bodies that stand on the segments `(N, 4)`, and return their ids."""
    bodies = []
    for first in range(0, len(segments), _SEGMENTS_A_BODY):
        chunk = segments[first : first + _SEGMENTS_A_BODY]
        vertices = np.empty((len(chunk), 4, 3))
        vertices[..., :2] = chunk.reshape(-1, 2, 2)[:, [0, 1, 1, 0]]
        vertices[..., 2] = 0, 0, height, height
        # Given indices, PyBullet keeps a mesh concave. Without them it would collide as its hull.
        shape = client.createCollisionShape(
            client.GEOM_MESH,
            vertices=vertices.reshape(-1, 3).tolist(),
            indices=(4 * np.arange(len(chunk))[:, None] + _QUAD).ravel().tolist(),
        )
        bodies.append(client.createMultiBody(0, shape, useMaximalCoordinates=True))
    return bodies
