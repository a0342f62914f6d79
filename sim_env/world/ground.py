"""The floor as the people's kernels see it, and the record that they keep of each person."""

import math
from typing import Any, NamedTuple

import numpy as np

from scenes.scene import Scene
from spinspace.jit import inner, kernel

MAX_CORNERS = 16
_FLOOD_AREA = 45.0  # Square metres searched for one walk, so that a building costs what a room does.
_LEAST_ROOM_M = 0.17
_SEAT_SPACING_M = 0.5

WALKER = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("yaw", "f8"),
        ("speed", "f8"),
        ("pace", "f8"),  # the speed that they like
        ("phase", "f8"),  # of their gait, in radians
        ("gesture", "f8"),  # 0 to 1, rising while they talk
        ("pause", "f8"),  # seconds that they will stand at the end of their route
        ("stood", "f8"),  # seconds since they arrived
        ("stuck", "f8"),  # seconds since they last got nearer to the next corner
        ("nearest", "f8"),  # how near that was
        ("cornered", "f8"),  # seconds for which they have been right beside the robot
        ("gives_way", "i8"),
        ("dice", "i8"),
        ("left", "i8"),  # corners to go; 0 while they stand
        ("corners", "f8", (MAX_CORNERS, 2)),  # the route, last corner first
    ],
    align=True,
)
DICE_MODULUS = 2**31 - 1


class Ground(NamedTuple):
    room: np.ndarray  # (rows, columns) float32 metres to the nearest obstacle; 0 where nobody fits
    x: float
    y: float
    resolution: float
    marks: np.ndarray  # (rows, columns) uint8 scratch space, all zeros between calls
    queue: np.ndarray  # int64 scratch space


def ground_of(scene: Scene) -> Ground:
    floor = scene.floor
    room = floor.clearance * (scene.walkable.free & (floor.clearance >= _LEAST_ROOM_M))
    room[[0, -1]] = room[:, [0, -1]] = 0  # The flood looks at its neighbours unchecked.
    queue = np.empty(int(_FLOOD_AREA / floor.resolution**2) + 4, np.int64)
    x, y = map(float, floor.origin)
    return Ground(room, x, y, float(floor.resolution), np.zeros(room.shape, np.uint8), queue)


def seats_of(scene: Scene, ground: Ground) -> np.ndarray:
    """As many places `(N, 2)` as the floor has for people to stand on without touching."""
    taken = _pack(ground.room > 0, math.ceil(_SEAT_SPACING_M / ground.resolution))
    return scene.floor.centres(*np.nonzero(taken))


@kernel
def _pack(cells: np.ndarray, spacing: int) -> np.ndarray:
    """Clear every cell that lies within `spacing` of one kept before it."""
    rows, columns = cells.shape
    for row in range(rows):
        for column in range(columns):
            if cells[row, column]:
                for r in range(row, min(row + spacing, rows)):
                    for c in range(max(column - spacing, 0), min(column + spacing, columns)):
                        if 0 < (r - row) ** 2 + (c - column) ** 2 < spacing**2:
                            cells[r, c] = False
    return cells


@inner
def room_at(ground: Ground, x: float, y: float) -> float:
    row, column = int((y - ground.y) / ground.resolution), int((x - ground.x) / ground.resolution)
    inside = 0 <= row < ground.room.shape[0] and 0 <= column < ground.room.shape[1]
    return ground.room[row, column] if inside else 0.0


@inner
def roll(person: Any) -> float:
    """The next number in (0, 1) of this person's own stream, so that one's fate never shifts another's."""
    person.dice = person.dice * 48271 % DICE_MODULUS
    return person.dice / DICE_MODULUS
