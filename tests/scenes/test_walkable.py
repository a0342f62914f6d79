import io

import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image

import scenes
from scenes.floor.occupancy import ros_map
from scenes.pictures import top_view
from scenes.readers.surfaces import Surface
from spinspace.errors import InputError


def scene_of(*parts, **robot):
    mesh = trimesh.util.concatenate(parts)
    return scenes.Scene.from_mesh("room", Surface().cover(mesh.vertices.astype("f4"), mesh.faces), **robot)


def turned(mesh, angle):
    return mesh.apply_transform(trimesh.transformations.rotation_matrix(angle, (0, 0, 1)))


@pytest.mark.parametrize("seed", range(4))
def test_free_points_touch_nothing_and_little_else_is_lost(shop, seed):
    rng = np.random.default_rng(seed)
    radius = rng.uniform(0.1, 0.3)
    posts = [(rng.uniform(1.5, 6.5, 2), rng.uniform(0.005, 0.3, 2), rng.uniform(0, 3)) for _ in range(4)]
    boxes = [
        turned(shop.box((*-half, 0), (*half, 0.5)), angle).apply_translation((*at, 0))
        for at, half, angle in posts
    ]
    scene = scene_of(shop.room(8, 8, table=False), *boxes, radius=radius)
    xy = rng.uniform(-0.5, 8.5, (100_000, 2))
    gap = np.minimum(xy, 8 - xy).min(axis=1)
    for at, half, angle in posts:
        local = (xy - at) @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        gap = np.minimum(gap, np.linalg.norm(np.maximum(np.abs(local) - half, 0), axis=1))
    assert gap[scene.is_free(xy)].min() >= radius - 1e-6
    assert scene.is_free(xy[gap > radius + 0.1]).mean() > 0.999


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4])
def test_a_narrow_door_stays_open_and_a_slit_does_not(shop, angle):
    def reaches_both(gap):
        wall = shop.box((2.4, 0, 0), (2.5, 1.52, 2.5)), shop.box((2.4, 1.52 + gap, 0), (2.5, 4, 2.5))
        scene = scene_of(turned(shop.join(shop.room(), *wall), angle))
        cos, sin = np.cos(angle), np.sin(angle)
        return scene.is_free(np.array([(1, 2), (4, 2)]) @ [[cos, sin], [-sin, cos]]).all()

    assert reaches_both(0.55) and not reaches_both(0.35)


def test_height_decides_what_the_robot_passes_under_and_rugs_are_floor(shop):
    parts = shop.room(), shop.box((1, 1, 0.7), (2, 2, 0.75)), shop.box((3, 1, 0), (4, 2, 0.03))
    assert scene_of(*parts).is_free([(1.5, 1.5), (3.5, 1.5)]).tolist() == [False, True]
    assert scene_of(*parts, height=0.6).is_free((1.5, 1.5))


def test_sealed_rooms_and_hollow_furniture_are_not_floor(shop):
    scene = scene_of(shop.room(8, 4), shop.box((2, 0, 0), (2.1, 4, 2.5)), shop.box((4, 1, 0), (6, 3, 2)))
    assert scene.is_free([(1, 2), (5, 2), (3, 2)]).tolist() == [False, False, True]


@pytest.mark.parametrize(("ceiling", "door"), [(True, 0.9), (False, 0.9), (False, 1.8), (False, 3.0)])
def test_ground_outside_an_open_door_is_not_floor(shop, ceiling, door):
    room = shop.room(7, 6, floor=False, ceiling=ceiling, door=door)
    scene = scene_of(room, shop.box((-500, -500, -1), (500, 500, 0)))
    xy = scene.sample(5000, np.random.default_rng(0))[:, :2]
    assert (xy > 0).all() and (xy < (7, 6)).all()
    assert scene.is_free([(0.5, 0.5), (6.5, 0.5), (3, 3), (0.5, 5.5)]).all()


def test_a_fenced_garden_and_a_yard_are_outdoors(shop):
    ground = shop.box((-9, -9, -1), (14, 14, 0))
    fence = shop.room(14, 14, 1.0, floor=False, ceiling=False, table=False).apply_translation((-5, -7, 0))
    wings = shop.box((-0.1, -4, 0), (0, 0, 2.5)), shop.box((5, -4, 0), (5.1, 0, 2.5))
    for outside in ([fence], wings):
        scene = scene_of(shop.room(5, 6, floor=False, ceiling=False, door=0.9), ground, *outside)
        assert scene.is_free([(2.5, 2), (2.5, -2)]).tolist() == [True, False]


def test_rooms_that_lack_walls_still_have_floor(shop):
    floor, wall = shop.box((0, 0, -0.1), (6, 6, 0)), shop.box((0, 0, 0), (0.1, 6, 2.5))
    back, side = shop.box((0, 6, 0), (6, 6.1, 2.5)), shop.box((6, 0, 0), (6.1, 6, 2.5))
    for walls in ([], [wall], [wall, back], [wall, back, side]):
        scene = scene_of(floor, *walls)
        assert scene.is_free([(1, 5), (2, 4), (3, -0.1)]).tolist() == [True, True, False]
    assert scene_of(shop.room(height=0.5, ceiling=False, table=False), floor).is_free((1, 1))


def test_holes_in_a_scan_are_filled_and_a_stairwell_is_not(shop):
    scan = shop.rough(shop.room(8, 5), 0.25)
    centres = scan.triangles_center.copy()
    for at in ((2, 2), (6, 2)):
        centres[:, 2] += 9 * ((np.abs(centres[:, :2] - at).max(axis=1) < 0.6) & (centres[:, 2] < 0.05))
    scan.update_faces(centres[:, 2] < 5)
    scene = scene_of(scan, shop.box((5, 1, -1), (7, 3, -0.8)))
    assert scene.is_free([(2, 2), (6, 2), (4, 2)]).tolist() == [True, False, True]


def test_a_floor_that_drifts_stays_floor_and_a_low_box_on_it_blocks(shop):
    scan = shop.rough(shop.join(shop.room(16, 3), shop.box((12, 1, 0), (13, 2, 0.12))), 0.45)
    scan.vertices[:, 2] += 0.14 * np.sin((scan.vertices[:, 0] - 8) / 5)
    assert scene_of(scan).is_free([(0.5, 1), (8, 1), (15, 1), (12.5, 1.5)]).tolist() == [True] * 3 + [False]


def test_samples_and_grids_lie_on_the_walkable_floor(lab):
    poses = lab.sample(2000, np.random.default_rng(1))
    assert (poses == lab.sample(2000, np.random.default_rng(1))).all()
    assert lab.is_free(poses[:, :2]).all() and np.ptp(poses[:, 2]) > 6.2
    grid = lab.grid(0.3)
    assert lab.is_free(grid[:, :2]).all()
    assert np.allclose((grid[:, :2] - grid[0, :2] + 0.15) % 0.3, 0.15)
    assert len(grid) * 0.09 == pytest.approx(lab.walkable.free.sum() * 0.0025, rel=0.1)
    assert not lab.is_free([(np.nan, 0), (1e300, 0)]).any()
    for wrong in (
        lambda: lab.sample(-1, None),
        lambda: lab.grid(0),
        lambda: lab.grid(1e-9),
        lambda: lab.is_free([1, 2, 3]),
    ):
        with pytest.raises(InputError):
            wrong()


def test_the_ros_map_and_the_top_view_put_things_where_they_are(shop):
    scene = scene_of(shop.room().apply_translation((10, -7, 0)))
    files = ros_map(scene)
    about, image = yaml.safe_load(files["map.yaml"]), np.array(Image.open(io.BytesIO(files["map.pgm"])))

    def occupancy(x, y):  # As map_server reads a cell.
        column, row = ((np.array([x, y]) - about["origin"][:2]) // about["resolution"]).astype(int)
        return (255 - image[-1 - row, column]) / 255

    assert about["image"] == "map.pgm"
    assert occupancy(10.5, -3.5) < about["free_thresh"] and occupancy(14.5, -6.5) < about["free_thresh"]
    assert about["free_thresh"] < occupancy(14.5, -3.5) < about["occupied_thresh"]
    assert max(occupancy(9.98, -5), occupancy(10.02, -5)) > about["occupied_thresh"]
    picture, (west, east, south, north) = top_view(scene, 40_000)
    row = picture[int((north + 5) / (north - south) * len(picture)), :, 0]
    xs = west + (np.flatnonzero(row < 100) + 0.5) / len(row) * (east - west)
    assert [xs.min(), xs.max()] == pytest.approx([9.9, 15.1], abs=0.04)
