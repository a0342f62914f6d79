import numpy as np
import pytest

from sim_env import Camera, Label, Rig
from sim_env.bullet import Client
from sim_env.camera.bodies import Bodies
from sim_env.camera.reference.world import take_picture


@pytest.mark.parametrize("shape", [{}, {"mirror": "hyperbolic"}, {"elevation_deg": (-75, 75)}], ids=str)
def test_pybullet_makes_the_same_panorama(lab, make, shape):
    pose = lab.sample(1, np.random.default_rng(0))[0]
    bodies = Bodies([make.ball((0, 0, 0), 0.2, (200, 40, 40))], [Label.PERSON])
    bodies.poses[0, :3] = pose[0] + 0.3, pose[1] + 0.3, 0.7
    ours, theirs = (Camera(lab, Rig(renderer=r, **shape)).render(pose, bodies) for r in ("numba", "pybullet"))
    assert ours.occluded > 0.01
    assert (ours.labels == theirs.labels).mean() > 0.98
    assert np.isclose(ours.range, theirs.range, rtol=0.02).mean() > 0.97
    assert np.abs(ours.rgb - theirs.rgb.astype(float)).mean() < 7  # It has one tint a face.


def test_a_pybullet_without_numpy_gives_the_same_pictures():
    with Client() as client:
        client.createMultiBody(0, client.createCollisionShape(client.GEOM_SPHERE), -1, (0.3, 0, -2))
        arguments = client, np.eye(4), np.array(((-1, -0.5), (1, 0.5))), (16, 8), (0.1, 10)
        expected, with_numpy = take_picture(*arguments), client.getCameraImage
        client.getCameraImage = lambda *a, **k: [tuple(np.ravel(x).tolist()) for x in with_numpy(*a, **k)]
        assert (expected.owners >= 0).any()
        assert all(map(np.array_equal, take_picture(*arguments), expected))
