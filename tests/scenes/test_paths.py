import math

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from scenes.floor.paths import DistanceField
from spinspace.errors import InputError
from spinspace.floor import FloorGrid


def length(path):
    return np.linalg.norm(np.diff(path, axis=0), axis=1).sum()


def room_with_wall():
    """10 x 10 m, with a wall from y = 0 to 8 between x = 4.9 and 5.1."""
    free = np.ones((200, 200), bool)
    free[:160, 98:102] = False
    return FloorGrid(free, (0.0, 0.0), 0.05)


def stays_free(grid, path):
    along = np.linspace(0, 1, 2000)[:, None, None]
    return grid.is_free(path[:-1] + along * np.diff(path, axis=0)).all()


def test_the_way_round_a_wall_has_its_closed_form_length():
    grid, rng = room_with_wall(), np.random.default_rng(0)
    for start, goal in zip(
        rng.uniform(0, (4.9, 7), (20, 2)), rng.uniform((5.1, 0), (10, 7), (20, 2)), strict=True
    ):
        exact = math.dist(start, (4.9, 8)) + 0.2 + math.dist((5.1, 8), goal)
        field = DistanceField(grid, goal)
        path = field.path(start)
        assert field.distance(start) == pytest.approx(exact, abs=0.15)
        assert exact <= length(path) <= exact + 0.1
        assert stays_free(grid, path)
        assert (path[0] == start).all() and (path[-1] == goal).all()


def test_a_goal_in_sight_is_a_straight_line_away():
    field = DistanceField(room_with_wall(), (1.01, 1.02))
    assert field.distance((4.01, 5.02)) == pytest.approx(5)
    assert len(field.path((4.01, 5.02))) == 2
    assert field.waypoint((4.01, 5.02)) == pytest.approx((3.41, 4.22))


@pytest.mark.parametrize("seed", range(6))
def test_random_mazes_against_dijkstra(seed):
    rng = np.random.default_rng(seed)
    free = ndimage.gaussian_filter(rng.normal(size=(40, 50)), 0.5 + seed / 3) > -0.03
    grid, cells = FloorGrid(free, (-1.0, 2.0), 0.1), np.argwhere(free)
    by_sides = dijkstra(np.abs(cells[:, None] - cells).sum(axis=-1) == 1, indices=len(cells) // 2) * 0.1
    points = grid.centres(*cells.T)
    field = DistanceField(grid, points[len(cells) // 2])
    for i in rng.integers(len(cells), size=30):
        start = points[i] + rng.uniform(-0.049, 0.049, 2)
        assert math.isfinite(field.distance(start)) == math.isfinite(by_sides[i])
        if math.isfinite(by_sides[i]):
            assert stays_free(grid, field.path(start))
            for _ in range(300):
                start = field.waypoint(start, reach=0.4)
            assert start == pytest.approx(field.goal)
    metres = field.metres[free]
    assert (metres <= by_sides + 1e-4).all() and (metres >= by_sides / 2**0.5 - 0.05).all()


def test_cost_bends_the_path_and_weighs_the_distance():
    grid = FloorGrid(np.ones((100, 100), bool), (0.0, 0.0), 0.05)
    assert DistanceField(grid, (0.5, 2.5), np.full((100, 100), 7.0)).distance((4.5, 2.5)) == pytest.approx(
        28, rel=0.02
    )
    cost = np.ones((100, 100))
    cost[30:70, 30:70] = 50
    path = DistanceField(grid, (0.5, 2.5), cost).path((4.5, 2.5))
    assert length(path) == pytest.approx(2 + 2 * 2**0.5, abs=0.15)


def test_points_off_the_floor_join_it_and_bad_ones_are_refused():
    field = DistanceField(room_with_wall(), (1, 1))
    assert field.distance((-2, 1)) == pytest.approx(3, abs=0.06)
    assert field.distance((4.92, 1)) == pytest.approx(3.92, abs=0.06)
    with pytest.raises(InputError, match="finite"):
        field.distance((math.nan, 0))
    split = FloorGrid(np.array([[True, False, True]]), (0.0, 0.0), 1.0)
    with pytest.raises(InputError, match="no path"):
        DistanceField(split, (0.5, 0.5)).path((2.5, 0.5))
