"""Make docs/images/camera.jpg: one view through three rigs, beside the last one's ring image."""

from pathlib import Path

import numpy as np
from PIL import Image

import scenes
from sim_env import Camera, Crowd, Rig
from sim_env.bullet import Client
from sim_env.camera.rig import REAL_SENSOR
from spinspace.optics import Hyperbolic, Spherical

SIZE = {"width": 680, "height": 170}
ASKEW = Hyperbolic(size=(510, 510), struts=3, tilt_deg=(2, 1))

if __name__ == "__main__":
    lab = scenes.load("lab")
    pose = (*lab.grid(0.3)[:, :2].mean(axis=0), 1.2)
    rigs = Rig.from_dict(SIZE), Rig.from_dict(SIZE | {"mirror": Spherical()})
    with Client() as client:
        people = Crowd(client, lab, 6, 1).bodies
        frames = [Camera(lab, rig).render(pose, people) for rig in rigs]
        real = Rig(SIZE["width"], SIZE["height"], mirror=ASKEW, effects=REAL_SENSOR)
        frames.append(Camera(lab, real).render(pose, people, ring=True))
    picture = np.hstack((np.vstack([frame.rgb for frame in frames]), frames[-1].ring))
    Image.fromarray(picture).save(Path(__file__).parents[1] / "docs/images/camera.jpg", quality=88)
