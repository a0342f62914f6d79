"""The papers' laboratory: one room of 6 x 9 m."""

from . import fittings, furniture, textures
from .room import EAST, HALF_WALL, NORTH, SOUTH, WEST, Room
from .sketch import Paint, Sketch

# Each piece with its wall, and its distance from that wall's left end.
CONTENTS = (
    (furniture.desk, WEST, 0.9),
    (furniture.desk, WEST, 2.7),
    (furniture.filing_cabinet, WEST, 4.5),
    (furniture.desk, WEST, 5.2),
    (furniture.waste_bin, WEST, 7.0),
    (fittings.radiator, WEST, 7.4),
    (furniture.plant, NORTH, 0.15),
    (fittings.whiteboard, NORTH, 1.0),
    (furniture.chair, NORTH, 3.25),
    (furniture.bookcase, NORTH, 3.9),
    (furniture.cartons, NORTH, 5.35),
    (furniture.workbench, EAST, 0.9),
    (fittings.picture, EAST, 1.4),
    (furniture.locker, EAST, 3.3),
    (furniture.bookcase, EAST, 4.55),
    (furniture.sofa, EAST, 6.1),
    (fittings.notice_board, EAST, 6.5),
    (fittings.extinguisher, SOUTH, 0.85),
    (fittings.coats, SOUTH, 2.4),
    (furniture.copier, SOUTH, 3.6),
    (furniture.sideboard, SOUTH, 4.35),
    (fittings.picture, SOUTH, 4.4),
)


def lab(sketch: Sketch) -> list[Room]:
    room = Room("lab", (-HALF_WALL, 6 + HALF_WALL), (-HALF_WALL, 9 + HALF_WALL), 2.9)
    room.add_door(SOUTH, 1.7, 1.0, Paint((150, 104, 66), textures.door()))
    for middle in (1.7, 4.5, 7.3):
        room.add_window(sketch, WEST, middle, 1.8, (1.0, 2.5))
    cream, sage = room.wall_paint((226, 220, 204)), room.wall_paint((166, 186, 176))
    floor = Paint((190, 178, 158), textures.surface("tiles"), (2, 2))
    ceiling = Paint((214, 214, 210), textures.surface("ceiling"), (2.4, 2.4))
    room.build(sketch, floor, ceiling, [sage, cream, cream, cream])
    room.add_lights(sketch, 3, (0.3, 1.2), (0.4, 0.39, 0.35))
    for piece, side, along in CONTENTS:
        room.put(sketch, piece, side, along)
    room.put(sketch, fittings.exit_sign(), SOUTH, 1.45)
    room.put(sketch, furniture.table, EAST, 1.9, out=2.1, width=1.5)
    return [room]
