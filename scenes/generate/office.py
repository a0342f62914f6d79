"""Office floors: bare corridors, in a line or a ring, between rooms that look alike."""

import numpy as np

from . import fittings as hung
from . import furniture as f
from . import textures
from .plan import add_windows, connect, furnish, metres, row
from .room import EAST, SIDES, WEST, Room
from .sketch import Paint, Sketch, Span

WALLS = ((228, 226, 220), (222, 218, 204), (212, 218, 222))
CARPETS = ((112, 122, 140), (132, 130, 126), (116, 132, 122), (146, 128, 112))
CONTENTS = {
    "office": (f.desk, f.desk, f.bookcase, f.filing_cabinet, f.waste_bin, hung.whiteboard, hung.radiator),
    "meeting room": (hung.whiteboard, f.television, f.sideboard, f.chair, f.chair, f.plant, hung.picture),
    "open office": (f.desk, f.desk, f.desk, f.locker, f.bookcase, f.copier, f.plant, hung.notice_board),
    "kitchen": (f.kitchen_units, f.fridge, f.waste_bin, f.chair, f.chair, hung.notice_board),
    "store": (f.locker, f.locker, f.copier, f.bookcase, f.cartons, f.cartons, f.filing_cabinet),
    "corridor": (hung.extinguisher, hung.notice_board),
}
IN_THE_OPEN = {"meeting room": (f.table, f.table), "open office": (f.desk, f.desk)}
BAYS = {"office": 1, "meeting room": 2, "open office": 2, "kitchen": 1, "store": 1}
BELONGINGS = (f.plant, f.chair, f.cartons, hung.picture, hung.coats, hung.notice_board)


def office(sketch: Sketch) -> list[Room]:
    rooms, rng = _lay_out(sketch), sketch.rng
    wall, window = sketch.pick(WALLS), metres(sketch, 1.5, 2.2)
    carpet = Paint(sketch.pick(CARPETS), textures.surface("carpet"), (2, 2))
    vinyl = Paint(
        sketch.pick(((186, 184, 176), (170, 178, 172), (192, 180, 156))),
        textures.surface("tiles"),
        (2.4, 2.4),
    )
    ceiling = Paint((214, 214, 210), textures.surface("ceiling"), (2.4, 2.4))
    layouts = rng.integers(1 << 30, size=2).tolist()
    for room in rooms:
        if room.kind != "corridor":
            add_windows(sketch, room, rooms, 3.4, window)
        floor = vinyl if room.kind in ("corridor", "kitchen", "store") else carpet
        room.build(sketch, floor, ceiling, [room.wall_paint(wall)] * len(SIDES))
        room.add_lights(sketch, 3.2, (0.6, 0.6), (0.34, 0.35, 0.34))
        # Offices replay one of two random streams, so they get the same furniture in the same places.
        if room.kind == "office":
            sketch.rng = np.random.default_rng(sketch.pick(layouts))
        furnish(sketch, room, CONTENTS[room.kind], IN_THE_OPEN.get(room.kind, ()))
        sketch.rng = rng
        if room.kind == "office":
            room.fit(sketch, sketch.pick(BELONGINGS))
    return rooms


def _lay_out(sketch: Sketch) -> list[Room]:
    height, bay, bays = metres(sketch, 2.7, 3.0), metres(sketch, 3.2, 3.8), int(sketch.rng.integers(5, 8))
    depth, width, door_share = metres(sketch, 4.0, 5.0), metres(sketch, 1.8, 2.3), sketch.pick((0.05, 0.95))
    x = (0.0, bay * bays)
    shared = sketch.rng.permutation([kind for kind in BAYS if kind != "office"]).tolist()
    corridor = Room("corridor", x, (depth, depth + width), height)
    rooms = [corridor]

    def add_row(beside: Room, x: Span, y: Span, bays: int, kinds: list[str]) -> None:
        kinds = kinds + ["office"] * (bays - sum(BAYS[kind] for kind in kinds))
        kinds = sketch.rng.permutation(kinds).tolist()
        for room in row(kinds, [BAYS[kind] for kind in kinds], x, y, height):
            connect(room, beside, door_share)
            rooms.append(room)

    add_row(corridor, x, (0.0, depth), bays, shared[:1])
    for end in (EAST, WEST):
        corridor.add_door(end, corridor.length(end) / 2, 1.1, Paint(sketch.pick(f.ENAMELS), textures.door()))
        corridor.put(sketch, hung.exit_sign(), end, corridor.length(end) / 2 - 0.25)
    y = (corridor.y[1], corridor.y[1] + depth)
    if sketch.rng.random() < 0.6:
        add_row(corridor, x, y, bays, shared[1:3])
        return rooms

    far = Room("corridor", x, (y[1], y[1] + width), height)
    links = [Room("corridor", span, y, height) for span in ((0.0, width), (x[1] - width, x[1]))]
    for link in links:
        connect(link, corridor, 0.5, width)
        connect(link, far, 0.5, width)
    rooms += [far, *links]
    add_row(corridor, (width, x[1] - width), y, bays - 1, shared[1:3])
    add_row(far, x, (far.y[1], far.y[1] + depth), bays, shared[3:])
    return rooms
