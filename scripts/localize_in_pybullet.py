"""Localize a Husky in a PyBullet world that knows nothing of Spinspace, among four people."""

import numpy as np
import pybullet as p
import pybullet_data

import sim_env
import spinspace

client, rng = p.connect(p.DIRECT), np.random.default_rng(0)
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.setGravity(0, 0, -9.81)
p.loadURDF("plane.urdf")
for x, y in [(side, step) for side in (-3.5, 3.5) for step in range(-3, 4)]:  # Walls of coloured blocks.
    for place in ((x, y, 1.25), (y, x, 1.25)):
        looks = p.createVisualShape(p.GEOM_BOX, halfExtents=(0.5, 0.5, 1.25), rgbaColor=(*rng.random(3), 1))
        p.createMultiBody(0, p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.5, 0.5, 1.25)), looks, place)
p.loadURDF("table/table.urdf", (1.8, 2.2, 0))
robot = p.loadURDF("husky/husky.urdf", (-1, -1, 0))
p.setJointMotorControlArray(robot, range(2, 6), p.VELOCITY_CONTROL, targetVelocities=(0, 3, 0, 3))

scene = sim_env.scene_from(client)
places = scene.grid(0.3)
images = (frame.rgb for frame in sim_env.Camera(scene).render_many(places))
room = spinspace.Map.build(images, places, floor=scene.floor)
sensor, crowd = sim_env.attach(client, robot), sim_env.Crowd(client, scene, count=4, seed=0)

for _ in range(10):
    for _ in range(120):
        p.stepSimulation()
    truth = sensor.viewpoint()[:2, 3]
    crowd.step(0.5, truth)
    frame = sensor.render()
    estimate = room.locate(frame.rgb, mask=frame.labels != sim_env.Label.ROBOT)
    print(f"at {truth.round(2)}, off by {100 * np.linalg.norm(estimate.pose[:2] - truth):.1f} cm")
