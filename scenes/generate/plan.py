"""What floor plans of several rooms share: rows of rooms, doors between them, windows and furnishing."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from .furniture import Piece
from .room import EAST, NORTH, SIDES, SOUTH, WEST, Room
from .sketch import Sketch, Span

DOOR_WIDTH = 1.0
DOOR_MARGIN = 0.2


def metres(sketch: Sketch, low: float, high: float) -> float:
    """A random length, in whole decimetres."""
    return round(sketch.rng.uniform(low, high), 1)


def row(kinds: Sequence[str], widths: Sequence[float], x: Span, y: Span, height: float) -> list[Room]:
    """Rooms side by side that fill `x`, in proportion to `widths`."""
    inner = x[0] + np.cumsum(widths)[:-1] * (x[1] - x[0]) / sum(widths)
    edges = [x[0], *inner.round(2).tolist(), x[1]]
    return [Room(kind, span, y, height) for kind, span in zip(kinds, pairwise(edges), strict=True)]


def connect(first: Room, second: Room, share: float, width: float = DOOR_WIDTH) -> None:
    """Cut a door through the wall that two rooms have in common, `share` of the way along it."""
    touching = {
        NORTH: first.y[1] == second.y[0],
        EAST: first.x[1] == second.x[0],
        SOUTH: first.y[0] == second.y[1],
        WEST: first.x[0] == second.x[1],
    }
    side = next(side for side in SIDES if touching[side])
    axis = side % 2
    spans = (first.y, second.y) if axis else (first.x, second.x)
    low, high = max(span[0] for span in spans) + DOOR_MARGIN, min(span[1] for span in spans) - DOOR_MARGIN
    width = min(width, high - low)
    middle = low + width / 2 + (share if side in (NORTH, WEST) else 1 - share) * (high - low - width)
    for room, wall in ((first, side), (second, (side + 2) % 4)):
        room.add_door(wall, abs(middle - room.point(wall, 0, 0)[axis]), width)


def add_windows(sketch: Sketch, room: Room, rooms: Sequence[Room], spacing: float, width: float) -> None:
    """Windows along those walls of a room that have no other room behind them."""
    for side in SIDES:
        count = int(room.length(side) / spacing + 0.3)
        for middle in np.linspace(0, room.length(side), 2 * count + 1)[1::2].tolist():
            behind = [room.point(side, middle + shift, -0.5) for shift in (-width / 2, width / 2)]
            outside = not any(o.x[0] < x < o.x[1] and o.y[0] < y < o.y[1] for o in rooms for x, y in behind)
            if outside:
                room.add_window(sketch, side, middle, width)


def furnish(
    sketch: Sketch, room: Room, along_walls: Iterable[Piece], in_the_open: Iterable[Piece] = ()
) -> None:
    """Fit as many of the pieces as there is space for. The first along the walls goes before all others."""
    first, *others = along_walls
    room.fit(sketch, first)
    for piece in in_the_open:
        if not room.fit(sketch, piece, free_standing=True):
            room.fit(sketch, piece)
    for piece in others:
        room.fit(sketch, piece)
