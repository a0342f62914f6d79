import math
from dataclasses import replace

import numpy as np
import pytest

from scenes import Material
from scenes.light import LightMap
from sim_env import Camera, Label, Rig

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUARTERS = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8).repeat(16, 0).repeat(16, 1)
BOTH_PATHS = pytest.mark.parametrize("mirror", [None, "spherical"])


def seen(scene, y, z, **rig):
    """The colour of the pixel that looks at the point (2, y, 0.8 + z)."""
    column = (math.pi - math.atan2(y, 2)) / math.tau * 160
    row = 20 - 20 * z / math.hypot(2, y) / math.tan(math.radians(38))
    return tuple(Camera(scene, Rig(**rig)).render((0, 0, 0)).rgb[int(row), int(column)])


@BOTH_PATHS
def test_a_texture_reads_the_right_way_round(make, mirror):
    scene = make.scene(make.poster(2, material=Material(QUARTERS, lit=False)))
    colours = [seen(scene, y, z, mirror=mirror) for z in (0.5, -0.5) for y in (0.5, -0.5)]
    assert colours == [RED, GREEN, BLUE, WHITE]


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        ("repeat", [RED, GREEN, RED, GREEN]),
        ("mirror", [RED, GREEN, GREEN, RED]),
        ("clamp", [RED, *[GREEN] * 3]),
    ],
)
def test_wrap_modes(make, wrap, expected):
    scene = make.scene(make.poster(2, material=Material(QUARTERS, (wrap, "clamp"), lit=False), repeats=2))
    assert [seen(scene, y, 0.75) for y in (0.75, 0.25, -0.25, -0.75)] == expected
    assert seen(scene, 0.75, -0.75) == BLUE


@BOTH_PATHS
@pytest.mark.parametrize("samples", [1, 2])
def test_a_cut_out_shows_what_is_behind_it(make, mirror, samples):
    alpha = 255 * (QUARTERS[..., :1] > 0).astype(np.uint8)
    front = make.poster(2, material=Material(np.dstack((QUARTERS, alpha)), lit=False))
    scene = make.scene(front, make.poster(3, (9, 9, 9), half=3))
    colours = [seen(scene, y, 0.5, mirror=mirror, samples=samples) for y in (0.5, -0.5)]
    assert colours == [RED, (9, 9, 9)]


def test_vertex_colours_are_interpolated_and_multiply_the_texture(make):
    grey = Material(np.full((3, 5, 3), 102, np.uint8), lit=False)
    poster = replace(make.poster(2, material=grey), colors=np.array([RED, BLUE, BLUE, RED], np.uint8))
    frame = Camera(make.scene(poster), Rig(samples=1)).render((0, 0, 0))
    y = (Rig().optics.directions()[..., 1] * frame.range)[frame.labels > 0]
    assert frame.rgb[frame.labels > 0, 0] == pytest.approx(51 * (1 + y), abs=0.6)
    assert frame.rgb[frame.labels > 0, 2] == pytest.approx(51 * (1 - y), abs=0.6)


def test_a_wall_takes_the_light_of_the_viewers_side(make):
    gain = np.full((60, 60, 3), 0.5, np.float32)
    gain[:, 40:] = (1.5, 1, 0.25)
    camera = Camera(make.scene(make.poster(2, (100, 100, 100)), light=LightMap(gain, (-2, -3), 0.1)))
    assert tuple(camera.render((0, 0, 0)).rgb[20, 80]) == (50, 50, 50)
    assert tuple(camera.render((4, 0, math.pi)).rgb[20, 80]) == (150, 100, 25)
    camera.set_light(None)
    assert tuple(camera.render((0, 0, 0)).rgb[20, 80]) == (100, 100, 100)


def test_lit_faces_are_shaded_by_direction_from_either_side(make):
    poster = make.poster(2, (200, 200, 200), Material())
    flipped = replace(poster, faces=poster.faces[:, ::-1].copy())
    assert seen(make.scene(poster), 0, 0) == seen(make.scene(flipped), 0, 0) < (200, 200, 200)


@BOTH_PATHS
def test_coinciding_faces_do_not_flicker(make, mirror):
    rng = np.random.default_rng(0)
    front, back = make.poster(2, RED), make.poster(2, BLUE)
    meshes = front, replace(back, faces=back.faces[:, ::-1].copy()), make.poster(2, GREEN, half=0.2)
    askew = np.array([(0.8, -0.6, 0, 0), (0.6, 0.8, 0, 0), (0, 0, 1, 0)])
    camera = Camera(make.scene(*(mesh.transformed(askew) for mesh in meshes)), Rig(mirror=mirror))
    for pose in rng.uniform(-0.5, 0.5, (10, 3)):
        near, far = camera.render(pose).rgb, camera.render(np.add(pose, (3.2, 2.4, 3))).rgb
        assert near[..., 2].max() == far[..., :2].max() == 0
        assert near[..., 1].max() == 255


@pytest.mark.parametrize("samples", [2, 3, 5])
def test_samples_anti_alias_as_well_as_a_square_of_rays(lab, samples):
    poses = lab.sample(2, np.random.default_rng(1))

    def by_rays(side):
        frames = Camera(lab, Rig(160 * side, 40 * side, samples=1)).render_many(poses)
        return np.array([frame.rgb.reshape(40, side, 160, side, 3).mean(axis=(1, 3)) for frame in frames])

    truth = by_rays(16)
    error = np.array([frame.rgb for frame in Camera(lab, Rig(samples=samples)).render_many(poses)]) - truth
    assert error.std() < (by_rays(samples) - truth).std()
    assert abs(error.mean()) < 0.25


def test_an_edge_moves_through_a_pixel_in_even_steps(make):
    camera = Camera(make.scene(make.poster(2)))
    turns = np.linspace(0, 1, 100, endpoint=False)
    lit = [camera.render((0, 0, turn * math.tau / 160)).rgb[20, :80, 0].sum() / 255 for turn in turns]
    error = lit - (math.atan(0.5) / math.tau * 160 - turns)
    assert np.abs(error).max() < 0.11
    assert abs(error.mean()) < 0.01


def test_a_fine_texture_fades_to_its_mean(make):
    noise = np.random.default_rng(2).integers(0, 256, (301, 517, 3), np.uint8)
    frame = Camera(make.scene(make.poster(2, material=Material(noise, lit=False), repeats=3))).render(
        (0, 0, 0)
    )
    inside = frame.rgb[14:26, 74:86]
    assert (frame.labels[14:26, 74:86] == Label.BUILDING).all()
    assert inside.std() < 6
    assert inside.mean() == pytest.approx(127.5, abs=0.5)
