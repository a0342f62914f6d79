import math

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

from sim_env.world import walls, world
from spinspace import InputError


def drive(world, steps, speed=0.5, turn_rate=0.0):
    return [world.step(speed, turn_rate) for _ in range(steps)]


def test_it_follows_the_exact_arc_and_pybullet_holds_its_pose(two_rooms, world_at):
    world = world_at(two_rooms, (2, 1, 0))
    assert not any(drive(world, 60, 0.5, 0.5))
    assert world.robot.pose == pytest.approx((2 + math.sin(3), 2 - math.cos(3), 3), abs=1e-6)
    assert world.client.getBasePositionAndOrientation(world.robot.body)[0][:2] == world.robot.pose[:2]


def test_it_passes_doors_and_stops_at_walls(two_rooms, world_at):
    through, beside = world_at(two_rooms, (2, 2, 0)), world_at(two_rooms, (2, 1, 0))
    assert drive(through, 150)[-1]
    assert drive(beside, 150)[-1]
    assert through.robot.pose == pytest.approx((8 - 0.18, 2, 0), abs=0.005)
    assert beside.robot.pose == pytest.approx((4.01 - 0.18, 1, 0), abs=0.005)


@pytest.mark.parametrize("angle", [0.05, 0.4, 1.2])
def test_it_never_slides_along_a_wall_but_can_turn_and_leave(two_rooms, world_at, angle):
    world = world_at(two_rooms, (0.5, 0.3, -angle))
    assert all(drive(world, 100)[60:])
    x, y, yaw = world.robot.pose
    assert (y, yaw) == pytest.approx((0.18, -angle), abs=0.005)
    assert x - 0.5 == pytest.approx((0.3 - y) / math.tan(angle), abs=1e-6)
    assert not any(drive(world, 10, 0.0, 1.5) + drive(world, 5))


@pytest.mark.parametrize(("height", "stop"), [(0.9, 3), (0.5, 8)])
def test_a_table_top_stops_only_a_robot_that_reaches_it(room, world_at, height, stop):
    world = world_at(room(((3, 1, 0.7), (4, 3, 0.74)), height=height), (1, 2, 0))
    drive(world, 160)
    assert world.robot.pose[0] == pytest.approx(stop - 0.18, abs=0.005)


def rough_floor(cells, rng):
    """An 8 x 4 m floor of 4 x cells^2 triangles, with bumps of 3 cm and a hole in the middle."""
    x, y = np.meshgrid(np.linspace(0, 8, 2 * cells + 1), np.linspace(0, 4, cells + 1))
    vertices = np.column_stack([x.ravel(), y.ravel(), rng.uniform(-1, 1, x.size) * min(0.03, 0.6 / cells)])
    a = np.arange(x.size).reshape(x.shape)[:-1, :-1].ravel()
    a = a[np.hypot(*(vertices[a, :2] - (4, 2)).T) > 0.5]
    width = x.shape[1]
    faces = np.concatenate([np.c_[a, a + 1, a + width], np.c_[a + 1, a + width + 1, a + width]])
    return trimesh.Trimesh(vertices, faces, process=False)


@pytest.mark.parametrize("cells", [20, 520], ids=["bumpy", "a million triangles"])
def test_it_crosses_holes_and_bumps_and_the_last_wall_collides(room, world_at, cells):
    scene = room(((7, 0, 0), (7.1, 4, 2.5)), floor=rough_floor(cells, np.random.default_rng(0)))
    world = world_at(scene, (1, 2, 0))
    assert not any(drive(world, 100))
    assert world.robot.pose[0] == pytest.approx(6)
    drive(world, 30)
    assert world.robot.pose[0] == pytest.approx(7 - 0.18, abs=0.005)
    assert world.client.getBasePositionAndOrientation(world.robot.body)[0][2] == 0.45


def test_walls_split_over_many_bodies_all_collide(two_rooms, world_at, monkeypatch):
    assert 4 * walls._SEGMENTS_A_BODY <= 8192
    monkeypatch.setattr(walls, "_SEGMENTS_A_BODY", 5)
    for yaw, end in ((0, 8 - 0.18), (math.pi, 0.18)):
        world = world_at(two_rooms, (4, 2, yaw))
        assert world.client.getNumBodies() > 4
        drive(world, 100)
        assert world.robot.pose[0] == pytest.approx(end, abs=0.005)


def test_wherever_the_scene_says_that_it_fits_it_touches_nothing(lab, world_at):
    world = world_at(lab, (0, 0, 0))
    for pose in lab.sample(3000, np.random.default_rng(0)).tolist():
        world.place(pose)
        gaps = [
            p[8] for wall in world.walls for p in world.client.getClosestPoints(world.robot.body, wall, 0)
        ]
        assert min(gaps, default=0) > -0.002


def test_ramming_among_people_never_enters_the_mesh(lab, world_at):
    rng = np.random.default_rng(1)
    world = world_at(lab, tuple(lab.sample(1, rng)[0]), people=12)
    places, contacts = [], 0
    for speed, turn_rate in zip(rng.choice([-0.5, 0.5], 150), rng.normal(0, 0.6, 150), strict=True):
        for _ in range(40):
            contacts += world.step(speed, turn_rate)
            places.append(world.robot.pose[:2])
            assert world.person_distance > -0.002
    slices = [
        trimesh.intersections.mesh_plane(lab.to_trimesh(), (0, 0, 1), (0, 0, z)) for z in (0.1, 0.43, 0.72)
    ]
    lines = np.concatenate(slices)[..., :2]
    points = (lines[:, :1] + np.linspace(0, 1, 200)[:, None] * (lines[:, 1:] - lines[:, :1])).reshape(-1, 2)
    assert contacts > 1000
    assert 0.177 < cKDTree(points).query(places)[0].min() < 0.185


def test_changing_scene_leaves_no_wall_of_the_last(room, two_rooms, world_at, monkeypatch):
    monkeypatch.setattr(world, "_MAX_ROOMS", 2)
    one = world_at(two_rooms, (2, 1, 0))
    for scene, wall in ((room(), 8), (two_rooms, 4.01), (room(size=(6, 4)), 6), (room(radius=0.3), 8)):
        one.reset((2, 1, 0), np.random.default_rng(0), scene)
        drive(one, 130)
        assert one.robot.pose[0] == pytest.approx(wall - scene.radius, abs=0.005)


def test_a_robot_small_enough_to_jump_a_wall_is_refused(room, world_at):
    with pytest.raises(InputError, match="radius must be at least"):
        world_at(room(radius=0.03), (1, 1, 0))
