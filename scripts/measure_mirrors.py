"""Localization error in `lab` from a 60 cm survey, through each mirror with its holder and sensor effects."""

import numpy as np

import scenes
from sim_env import Camera, Rig
from sim_env.camera.rig import REAL_SENSOR
from spinspace import Map
from spinspace.optics import Hyperbolic, Parabolic, Spherical

MIRRORS = {
    "ideal": None,
    "hyperbolic": Hyperbolic(),
    "parabolic": Parabolic(),
    "spherical": Spherical(),
    "hyperbolic, 0.1 mm off and tilted 0.2 degrees": Hyperbolic(offset=(0.0001, 0), tilt_deg=(0.2, 0)),
    "hyperbolic, 0.5 mm off and tilted 0.5 degrees": Hyperbolic(offset=(0.0005, 0), tilt_deg=(0.5, 0)),
}
VELOCITY = (0.5, 0.0, 1.5)


def errors_m(scene: scenes.Scene, rig: Rig) -> np.ndarray:
    """Survey and queries both have the effects, and the queries are taken at the robot's full speed."""
    camera, places = Camera(scene, rig), scene.grid(0.6)
    survey = camera.render_many(places)
    masks = None if rig.mirror is None else [frame.mask for frame in survey]
    room = Map.build([frame.rgb for frame in survey], places, masks, rig.optics, scene.floor)
    poses = scene.sample(200, np.random.default_rng(0))
    frames = [camera.render(pose, velocity=VELOCITY) for pose in poses]
    found = np.array([room.locate(frame.rgb, frame.mask).pose for frame in frames])
    return np.linalg.norm(found[:, :2] - poses[:, :2], axis=1)


if __name__ == "__main__":
    lab = scenes.load("lab")
    for name, mirror in MIRRORS.items():
        cm = 100 * errors_m(lab, Rig(mirror=mirror, effects=REAL_SENSOR))
        print(f"{name}: mean {cm.mean():.1f} cm, median {np.median(cm):.1f}, 95% {np.quantile(cm, 0.95):.1f}")
