from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import scenes
from scenes.change import darken_side, move_furniture, relight
from scenes.generate import building


@pytest.fixture(scope="module")
def scan(lab):
    """The lab as a scan has it: one piece, with no lamps."""
    mesh = replace(lab.mesh, face_parts=np.zeros_like(lab.mesh.face_parts))
    return replace(lab, mesh=mesh, light=None, lamps=np.empty((0, 0)))


@pytest.mark.parametrize("change", [relight, darken_side, move_furniture])
def test_changes_are_seeded_and_leave_the_original_alone(lab, change):
    vertices, gain = lab.mesh.vertices.copy(), lab.light.gain.copy()
    first, again, other = (change(lab, np.random.default_rng(seed), 0.7) for seed in (1, 1, 2))
    assert first.key == again.key
    assert len({lab.key, first.key, other.key}) == 3
    assert np.array_equal(lab.mesh.vertices, vertices)
    assert np.array_equal(lab.light.gain, gain)
    assert change(lab, np.random.default_rng(0), 0) is lab
    for amount in (-0.1, 1.1, float("nan"), "much"):
        with pytest.raises(ValueError, match="from 0 to 1"):
            change(lab, np.random.default_rng(0), amount)


def test_light_changes_unevenly_and_more_with_the_amount(lab, scan):
    for scene, original in ((lab, lab.light.gain), (scan, 1)):
        spreads = []
        for amount in (0.01, 0.2, 1):
            changed = [relight(scene, np.random.default_rng(seed), amount) for seed in range(4)]
            assert changed[0].mesh is scene.mesh
            spreads.append(np.mean([(each.light.gain / original)[..., 1].std() for each in changed]))
        assert spreads[0] < 0.01 < spreads[1] < spreads[2]
        assert spreads[2] > 0.07


def test_half_of_the_floor_is_darkened(lab, scan):
    for scene, original in ((lab, lab.light.gain), (scan, 1)):
        ratio = darken_side(scene, np.random.default_rng(3), 0.6).light.gain / original
        assert np.isclose(ratio, 0.4).mean() == pytest.approx(0.43, abs=0.12)
        assert np.isclose(ratio, 1).mean() == pytest.approx(0.43, abs=0.12)


@pytest.mark.parametrize(("name", "seed"), [("lab", 0), ("lab", 1), ("apartment:1", 2), ("office:2", 3)])
def test_furniture_moves_rigidly_through_no_wall_and_blocks_no_room(name, seed):
    scene = scenes.load(name)
    moved = move_furniture(scene, np.random.default_rng(seed), 1)
    mesh, shifted = scene.mesh, (moved.mesh.vertices != scene.mesh.vertices).any(axis=1)
    parts = np.unique(mesh.face_parts[shifted[mesh.faces].any(axis=1)])
    assert len(parts) >= 5
    assert 0 not in parts
    shell = scene.to_trimesh().submesh([mesh.face_parts == 0], append=True)
    for part in parts:
        corners = np.unique(mesh.faces[mesh.face_parts == part])
        old, new = mesh.vertices[corners], moved.mesh.vertices[corners]
        assert pdist(new) == pytest.approx(pdist(old), abs=1e-4)
        # Nothing of the building lies between where the piece's middle was and where its corners are.
        ends = new * (1, 1, 0) + (0, 0, 0.08)
        starts = np.tile((*(old.min(axis=0) + old.max(axis=0))[:2] / 2, 0.08), (len(ends), 1))
        hits, rays, _ = shell.ray.intersects_location(starts, ends - starts, multiple_hits=False)
        assert (np.linalg.norm(hits - starts[0], axis=1) > np.linalg.norm(ends - starts, axis=1)[rays]).all()
        assert not moved.is_free(new[new[:, 2] < 0.8, :2]).any()
    points = moved.walkable.centres(*np.nonzero(moved.walkable.free))
    for room in building(name).rooms:
        assert (
            ((points > (room.x[0] + 0.6, room.y[0] + 0.6)) & (points < (room.x[1] - 0.6, room.y[1] - 0.6)))
            .all(axis=1)
            .any()
        )


def test_a_scan_has_nothing_to_move(scan):
    with pytest.raises(ValueError, match="no separate pieces"):
        move_furniture(scan, np.random.default_rng(0), 0.5)
