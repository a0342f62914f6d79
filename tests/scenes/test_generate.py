import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import scenes
from scenes.generate import building
from scenes.generate.sketch import Paint, Sketch
from scenes.generate.textures import lettering
from scenes.lighting import AMBIENT, light_map

NAMES = ["lab", "hall", *(f"{kind}:{seed}" for kind in ("apartment", "office") for seed in (0, 1, 2, 10**20))]


def gain_at(light, x, y):
    column, row = ((np.array((x, y)) - light.origin) // light.resolution).astype(int)
    return light.gain[row, column].mean()


@pytest.mark.parametrize("name", NAMES)
def test_every_room_is_reachable_closed_and_cheap_to_draw(name):
    made, scene = building(name), scenes.load(name)
    assert ndimage.label(scene.walkable.free)[1] == 1
    points = scene.walkable.centres(*np.nonzero(scene.walkable.free))
    for room in made.rooms:
        inside = ((points > (room.x[0], room.y[0])) & (points < (room.x[1], room.y[1]))).all(axis=1)
        assert inside.sum() * scene.walkable.resolution**2 > 0.15 * room.area, room

    rng = np.random.default_rng(0)
    origins = scene.sample(3000, rng) * (1, 1, 0) + (0, 0, 0.8)
    assert scene.to_trimesh().ray.intersects_any(origins, rng.normal(size=(3000, 3))).all()

    assert len(made.mesh.faces) < 1000 + 400 * len(made.rooms) or len(made.mesh.faces) < 4000
    sides = {side for m in made.mesh.materials if m.texture is not None for side in m.texture.shape[:2]}
    assert sides <= {64, 128}
    assert made.mesh.face_parts.max() > 10
    assert np.ptp(made.light.gain) > 0.3


def test_the_lab_is_the_papers_room(lab):
    x_min, y_min = lab.mesh.vertices[:, :2].min(axis=0)
    x_max, y_max = lab.mesh.vertices[:, :2].max(axis=0)
    assert (x_max - x_min, y_max - y_min) == pytest.approx((6, 9), abs=0.15)
    assert 60 <= len(lab.grid(0.6)) <= 90


def test_a_seed_gives_the_same_building_in_another_process():
    code = (
        "import hashlib; from scenes.generate import building; made = building('office:3'); m = made.mesh;"
        "parts = [m.vertices, m.colors, made.light.gain, *(x.texture for x in m.materials)];"
        "digest = hashlib.sha256(b''.join(p.tobytes() for p in parts if p is not None)).hexdigest()"
    )
    building("apartment:5")  # What was made before must not matter.
    here = {"hashlib": hashlib}
    exec(code, here)
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    there = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(digest)"], env=environment, text=True
    )
    assert there.strip() == here["digest"]


@pytest.mark.parametrize("kind", ["apartment", "office"])
def test_seeds_give_different_plans(kind):
    plans = {tuple((room.x, room.y) for room in building(f"{kind}:{seed}").rooms) for seed in range(12)}
    assert len(plans) == 12


def test_offices_have_rooms_furnished_alike():
    made = building("office:2")
    corners = made.mesh.vertices[made.mesh.faces[made.mesh.face_parts > 0]].reshape(-1, 3)
    layouts = []
    for room in made.rooms:
        local = corners - (room.x[0], room.y[0], 0)
        inside = (local[:, :2] > 0).all(axis=1) & (local[:, :2] < (np.ptp(room.x), np.ptp(room.y))).all(
            axis=1
        )
        if room.kind == "office":
            layouts.append(set(map(tuple, (local[inside] + 0.0013).round(2))))
    assert max(len(a & b) / len(a) for a in layouts for b in layouts if a is not b) > 0.7


@pytest.mark.parametrize("name", ["apartment:x", "apartment", "office:", "office:-1", "office:1.5", "lab:3"])
def test_a_bad_seed_is_named(name):
    with pytest.raises(ValueError, match=f"'{name}'.*seed"):
        building(name)


def test_other_names_are_left_to_the_file_readers():
    assert building("lab.glb") is None
    assert building("C:/rooms/office:1") is None


def test_lettering_reads_left_to_right_from_inside_the_room():
    mesh = building("lab").mesh
    number = mesh.materials.index(lettering("EXIT", (255, 255, 255), (24, 140, 72), lit=False))
    corners = np.unique(mesh.faces[mesh.face_materials == number])
    (x, y, z), (u, v) = mesh.vertices[corners].T, mesh.uv[corners].T
    assert (y < 0.1).all()  # On the south wall, where a reader has the west on the right.
    assert x[u == 0].min() > x[u == 1].max()
    assert z[v == 0].min() > z[v == 1].max()


def test_light_fades_with_distance_and_passes_doors_but_not_walls():
    sketch = Sketch(np.random.default_rng(0))
    sketch.level((0, 8), (0, 8), 0, Paint())
    sketch.panel((0, 3.5), 4, (0, 3), Paint())
    sketch.panel((3.5, 4.5), 4, (2.1, 3), Paint())
    sketch.panel((4.5, 8), 4, (0, 3), Paint())
    light = light_map(sketch.mesh(), np.array([[4.05, 2.05, 2, 0.1, 0.1, 0.1]]))
    assert gain_at(light, 4.05, 2.05) == pytest.approx(AMBIENT + 0.1, abs=0.004)
    assert gain_at(light, 6.05, 2.05) == pytest.approx(AMBIENT + 0.1 * 2**-1.5, abs=0.004)
    assert gain_at(light, 4.05, 5.05) == pytest.approx(gain_at(light, 7.05, 2.05), abs=1e-4)
    assert gain_at(light, 6.05, 4.55) == pytest.approx(AMBIENT)
