"""Triangles drawn straight onto the cylinder, front to back, skipping every box that is hidden."""

from typing import Any

from ..simd import LANES, Value, Vector, fma, kernel, least, lowest_bit, vectorised, where
from .bounds import Patch, box_patch, triangle_patch
from .geometry import edge_planes, part_root, push, read_frame, solid, stacked, tile_pixels
from .model import FRAME_WORDS, LEAF_ROWS
from .sight import (
    COLUMN_ANGLE,
    HITS,
    LAYER_SHIFT,
    MULTIPLES,
    NEARNESS,
    ROW_RISE,
    SAMPLES_USED,
    TILE_COLUMNS,
    TILE_ROWS,
    TILES_TALL,
    A,
    B,
)
from .tree import NODE_ROWS

# A leaf is set up in the scratch as rows of lanes: its planes, and then its patches.
_PATCH_ROW = 12


def _push(sight: Any, top: Value, codes: Value, patch: Patch, nearness: Value, used: Value) -> Value:
    return push(
        sight, top, patch.sampled & used, codes, nearness, patch.columns.as_float(), patch.rows.as_float()
    )


@vectorised
def _push_parts(sight: Any, layer: Any, group: Value, top: Value) -> Value:
    *box, numbers = layer.boxes.rows(group * NODE_ROWS, NODE_ROWS)
    centre, half = Vector.several(box)
    return _push(sight, top, numbers, *box_patch(sight, centre, half), half.x > 0)


@vectorised
def _push_children(sight: Any, layer: Any, part: Value, node: Value, top: Value) -> Value:
    *box, codes = layer.nodes.rows(node * NODE_ROWS, NODE_ROWS)
    centre, half = Vector.several(box)
    rotation, eye = read_frame(layer.frames, part * FRAME_WORDS)
    patch, nearness = box_patch(sight, rotation(centre - eye), abs(rotation)(half))
    return _push(sight, top, codes, patch, nearness, half.x > 0)


def _unpacked(columns: Value, rows: Value) -> tuple[Value, ...]:
    return tuple((word.as_int() >> shift) & 0xFFFF for word in (columns, rows) for shift in (0, 16))


@vectorised
def _entry(sight: Any, top: Value) -> tuple[Value, Value, tuple[Value, ...]]:
    code, nearness, *patch = stacked(sight, top)
    return code, nearness, _unpacked(*patch)


@vectorised
def _prefetch_leaf(sight: Any, layer: Any, top: Value) -> None:
    first = (stacked(sight, top)[0] >> 1) * (LEAF_ROWS * LANES)
    for row in range(LEAF_ROWS):
        layer.leaves.prefetch(first + row * LANES)


def _wrapped(sight: Any, column: Value) -> Value:
    return where(column < sight.sizes[TILE_COLUMNS], column, column - sight.sizes[TILE_COLUMNS])


@vectorised
def _shows_in_tile(sight: Any, nearness: Value, patch: tuple[Value, ...], column: Value, row: Value) -> Value:
    x, y = tile_pixels(column, row)
    farthest = sight.tiles.load(
        (_wrapped(sight, column) * sight.sizes[TILES_TALL] + row) * (TILE_ROWS * LANES)
    )
    return (
        (farthest < nearness) & (x >= patch[0]) & (x <= patch[1]) & (y >= patch[2]) & (y <= patch[3])
    ).any()


@vectorised
def _set_up(sight: Any, layer: Any, part: Value, leaf: Value, backs: Value) -> tuple[Any, ...]:
    """Put a leaf in the scratch. Return the lanes of its large triangles, its cut-outs and its small ones.

    A small triangle lies within 2 x 2 tiles. Its lane's bit is repeated for each of those that it reaches.
    """
    *words, factor = layer.leaves.rows(leaf * LEAF_ROWS, LEAF_ROWS)
    rotation, eye = read_frame(layer.frames, part * FRAME_WORDS)
    a, b, c = (rotation(corner - eye) for corner in Vector.several(words))
    planes, shows, front = edge_planes(a, b, c, factor)
    patch = triangle_patch(sight, [a, b, c])
    rows = [word for plane in planes for word in plane] + [patch.columns.as_float(), patch.rows.as_float()]
    for row, lanes in enumerate(rows):
        sight.scratch.store(row * LANES, lanes)
    left, right, top, bottom = (side >> 2 for side in _unpacked(*rows[_PATCH_ROW:]))
    drawn = shows & patch.sampled & (front | backs)
    small = drawn & (right - left < 2) & (bottom - top < 2) & (factor > 0) & (sight.sizes[SAMPLES_USED] > 1)
    wide, tall = small & (right > left), small & (bottom > top)
    tiles = sum(lanes.bits() << (LANES * n) for n, lanes in enumerate((small, wide, tall, wide & tall)))
    return (drawn & ~small).bits(), (factor < 0).bits(), tiles


@vectorised
def _triangle(sight: Any, lane: Value) -> tuple[tuple[Vector, ...], tuple[Value, ...]]:
    words = [sight.scratch[row * LANES + lane] for row in range(_PATCH_ROW + 2)]
    return tuple(Vector.several([word.spread() for word in words[:_PATCH_ROW]])), _unpacked(
        *words[_PATCH_ROW:]
    )


@vectorised
def _in_column(sight: Any, planes: tuple[Vector, ...], column: Value) -> tuple[Any, ...]:
    """For each plane: its level part in a column of tiles, its slope, and its steps to samples A and B."""
    column, columns = _wrapped(sight, column), sight.sizes[TILE_COLUMNS]
    cos, sin = (sight.cylinder.load((first + column) * LANES) for first in (1, 1 + columns))
    angle, rise = sight.cylinder[COLUMN_ANGLE], sight.cylinder[ROW_RISE]
    terms = []
    for x, y, z in planes:
        across = fma(x, sin, -(y * cos))
        steps = [fma(across, angle * right, z * (rise * -down)) for right, down in (A, B)]
        terms.append((fma(x, cos, y * sin), z, *steps))
    return tuple(terms), column * sight.sizes[TILES_TALL], 1 + 2 * columns


def _fill(sight: Any, strip: Any, row: Value, hit: Value, samples: int, layer: Any = None) -> None:
    """Draw a triangle in one tile. Given its `layer`, it is a cut-out."""
    terms, first_tile, first_rise = strip
    rise = sight.cylinder.load((first_rise + row) * LANES)
    start = (first_tile + row) * (TILE_ROWS * LANES)
    centres = [fma(slope, rise, level) for level, slope, _, _ in terms]
    nearest = []
    for sample, (a, b) in enumerate(MULTIPLES[:samples]):
        steps = [term[2 if a else 3] for term in terms]
        *edges, nearness = (
            at if a + b == 0 else at + step if a + b > 0 else at - step
            for at, step in zip(centres, steps, strict=True)
        )
        slots = start + (NEARNESS + sample) * LANES, start + (HITS + sample) * LANES
        before = sight.tiles.load(slots[0])
        covers = (least(*edges) >= 0) & (nearness > before)
        if layer is not None:
            covers &= solid(layer, hit & ((1 << LAYER_SHIFT) - 1), edges)
        nearest.append(where(covers, nearness, before))
        sight.tiles.store(slots[0], nearest[-1])
        sight.tiles.store(slots[1], where(covers, hit.to_int().as_float(), sight.tiles.load(slots[1])))
    sight.tiles.store(start, least(*nearest))


@vectorised
def _fill_centres(sight: Any, strip: Any, row: Value, hit: Value) -> None:
    _fill(sight, strip, row, hit, 1)


@vectorised
def _fill_samples(sight: Any, strip: Any, row: Value, hit: Value) -> None:
    _fill(sight, strip, row, hit, len(MULTIPLES))


@vectorised
def _cut_centres(sight: Any, strip: Any, row: Value, hit: Value, layer: Any) -> None:
    _fill(sight, strip, row, hit, 1, layer)


@vectorised
def _cut_samples(sight: Any, strip: Any, row: Value, hit: Value, layer: Any) -> None:
    _fill(sight, strip, row, hit, len(MULTIPLES), layer)


@kernel
def _hidden(sight: Any, nearness: float, patch: tuple[int, int, int, int]) -> bool:
    for column in range(patch[0] >> 2, (patch[1] >> 2) + 1):
        for row in range(patch[2] >> 2, (patch[3] >> 2) + 1):
            if _shows_in_tile(sight, nearness, patch, column, row):
                return False
    return True


@kernel
def _draw_leaf(sight: Any, layer: Any, number: int, part: int, leaf: int, backs: bool) -> None:
    lanes, cut_outs, tiles = _set_up(sight, layer, part, leaf, backs)
    first_hit = (number << LAYER_SHIFT) + leaf * LANES
    while tiles:  # Most triangles of a scan are small. One flat loop spares them mispredicted branches.
        bit = lowest_bit(tiles)
        tiles &= tiles - 1
        planes, (left, _, top, _) = _triangle(sight, bit & 15)
        strip = _in_column(sight, planes, (left >> 2) + (bit >> 4 & 1))
        _fill_samples(sight, strip, (top >> 2) + (bit >> 5), first_hit + (bit & 15))
    antialiased = sight.sizes[SAMPLES_USED] > 1
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        planes, (left, right, top, bottom) = _triangle(sight, lane)
        hit = first_hit + lane
        for column in range(left >> 2, (right >> 2) + 1):
            strip = _in_column(sight, planes, column)
            for row in range(top >> 2, (bottom >> 2) + 1):
                if (cut_outs >> lane) & 1:
                    if antialiased:
                        _cut_samples(sight, strip, row, hit, layer)
                    else:
                        _cut_centres(sight, strip, row, hit, layer)
                elif antialiased:
                    _fill_samples(sight, strip, row, hit)
                else:
                    _fill_centres(sight, strip, row, hit)


@kernel
def _draw_part(sight: Any, layer: Any, number: int, part: int, bottom: int) -> None:
    code, backs = part_root(layer, part)
    top = bottom
    while code >= 0:
        if code & 1:
            _draw_leaf(sight, layer, number, part, code >> 1, backs)
        else:
            top = _push_children(sight, layer, part, code >> 1, top)
        code = -1
        while code < 0 and top > bottom:
            top -= 1
            child, nearness, patch = _entry(sight, top)
            _prefetch_leaf(sight, layer, top - 1)
            if not _hidden(sight, nearness, patch):
                code = child


@kernel
def draw(sight: Any, layer: Any, number: int) -> None:
    """Draw a placed layer into the tiles, as layer `number`."""
    for group in range(len(layer.parts) // LANES):
        for top in range(_push_parts(sight, layer, group, group * 0) - 1, -1, -1):
            part, nearness, patch = _entry(sight, top)
            if not _hidden(sight, nearness, patch):
                _draw_part(sight, layer, number, part, top)
