"""Rays that form no cylinder, traced through the same trees into the same tiles, a pixel at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..simd import LANES, Value, Vector, greatest, kernel, lane_numbers, least, vectorised, where
from .geometry import edge_planes, part_root, push, read_frame, solid, stacked
from .model import FRAME_WORDS, LEAF_ROWS
from .sight import (
    HEIGHT,
    HITS,
    LAYER_SHIFT,
    NEARNESS,
    OFFSETS,
    RAY_WORDS,
    SAMPLES,
    SAMPLES_USED,
    TILE_ROWS,
    TILES_TALL,
    WIDTH,
)
from .tree import NODE_ROWS


class Beam(NamedTuple):
    """A pixel's samples. They share an origin, and so all the work on a triangle but the last products."""

    origin: Vector
    directions: tuple[Vector, ...]
    inverses: tuple[Vector, ...]


class Found(NamedTuple):
    """For each sample, as in a tile."""

    nearness: tuple[Value, ...]
    hits: tuple[Value, ...]


def _beam(origin: Vector, directions: Sequence[Vector]) -> Beam:
    inverses = [Vector(*(1 / where(abs(part) > 1e-12, part, 1e-12) for part in each)) for each in directions]
    return Beam(origin, tuple(directions), tuple(inverses))


@vectorised
def _pixel_beam(sight: Any, x: Value, y: Value) -> tuple[Beam, Value]:
    first = (y * sight.sizes[WIDTH] + x) * RAY_WORDS
    centre, across, down, origin = Vector.several([sight.rays[first + word] for word in range(RAY_WORDS)])
    directions = [centre.along(across, right).along(down, lower) for right, lower in OFFSETS]
    return _beam(origin, directions), centre.dot(centre) > 0


@vectorised
def _part_beam(layer: Any, part: Value, beam: Beam) -> Beam:
    rotation, eye = read_frame(layer.frames, part * FRAME_WORDS)
    back = rotation.transposed()
    return _beam(eye + back(beam.origin), back.each(beam.directions))


def _slot(sight: Any, x: Value, y: Value) -> Value:
    return ((x >> 2) * sight.sizes[TILES_TALL] + (y >> 2)) * (TILE_ROWS * LANES) + (y & 3) * 4 + (x & 3)


@vectorised
def _read(sight: Any, x: Value, y: Value) -> Found:
    slot, used = _slot(sight, x, y), sight.sizes[SAMPLES_USED]
    nearness = [where(used > n, sight.tiles[slot + (NEARNESS + n) * LANES], 1e30) for n in range(SAMPLES)]
    return Found(
        tuple(nearness), tuple(sight.tiles[slot + (HITS + n) * LANES].as_int() for n in range(SAMPLES))
    )


@vectorised
def _write(sight: Any, x: Value, y: Value, found: Found) -> None:
    slot = _slot(sight, x, y)
    for sample, (nearness, hit) in enumerate(zip(*found, strict=True)):
        sight.tiles[slot + (NEARNESS + sample) * LANES] = nearness
        sight.tiles[slot + (HITS + sample) * LANES] = hit.as_float()


@vectorised
def _push_boxes(sight: Any, nodes: Any, node: Value, beam: Beam, found: Found, top: Value) -> Value:
    """Stack the boxes that any sample enters before its hit so far."""
    *box, codes = nodes.rows(node * NODE_ROWS, NODE_ROWS)
    centre, half = Vector.several(box)
    centre, entries = centre - beam.origin, []
    for inverse, nearness in zip(beam.inverses, found.nearness, strict=True):
        middle, reach = centre.times(inverse), half.times(abs(inverse))
        entry = greatest(*(middle - reach), 1e-9)
        enters = (entry <= least(*(middle + reach)) * 1.000001) & (entry * nearness < 1)
        entries.append(where(enters, entry, 1e30))
    entry = least(*entries)
    return push(sight, top, (entry < 1e30) & (half.x > 0), codes, 1 / entry, entry, entry)


@vectorised
def _entry(sight: Any, top: Value, found: Found) -> Value:
    """The code of a stacked box, or -1 if every sample has since hit something nearer."""
    code, nearness = stacked(sight, top)[:2]
    return where(nearness > least(*found.nearness), code, -1)


def _nearest(layer: Any, first_hit: Value, leaf: Value, beam: Beam, found: Found, cut_outs: bool) -> Found:
    *words, factor = layer.leaves.rows(leaf * LEAF_ROWS, LEAF_ROWS)
    a, b, c = (corner - beam.origin for corner in Vector.several(words))
    planes, shows, _ = edge_planes(a, b, c, factor)
    results = []
    for direction, before, hit in zip(beam.directions, *found, strict=True):
        *edges, nearness = (plane.dot(direction) for plane in planes)
        covers = shows & (least(*edges) >= 0) & (nearness > 0)
        if cut_outs:
            covers &= (factor > 0) | solid(layer, lane_numbers() + leaf * LANES, edges)
        # Positive floats sort as their bits do, and the lowest bits carry the lane along.
        best = where(covers, (nearness.as_int() & -LANES) | lane_numbers(), 0).largest().lane(0)
        nearer, new_hit = best.as_float() > before, (first_hit + leaf * LANES).to_int() + (best & (LANES - 1))
        results.append((where(nearer, best.as_float(), before), where(nearer, new_hit, hit)))
    return Found(*zip(*results, strict=True))


@vectorised
def _hit_solids(layer: Any, first_hit: Value, leaf: Value, beam: Beam, found: Found) -> Found:
    return _nearest(layer, first_hit, leaf, beam, found, cut_outs=False)


@vectorised
def _hit_cut_outs(layer: Any, first_hit: Value, leaf: Value, beam: Beam, found: Found) -> Found:
    return _nearest(layer, first_hit, leaf, beam, found, cut_outs=True)


@vectorised
def _has_cut_outs(layer: Any, leaf: Value) -> Value:
    return (layer.leaves.rows((leaf + 1) * LEAF_ROWS - 1, 1)[0] < 0).any()


@kernel
def _trace_part(
    sight: Any, layer: Any, number: int, part: int, beam: Beam, found: Found, bottom: int
) -> Found:
    code, top = part_root(layer, part)[0], bottom
    while code >= 0:
        if not code & 1:
            top = _push_boxes(sight, layer.nodes, code >> 1, beam, found, top)
        elif _has_cut_outs(layer, code >> 1):
            found = _hit_cut_outs(layer, number << LAYER_SHIFT, code >> 1, beam, found)
        else:
            found = _hit_solids(layer, number << LAYER_SHIFT, code >> 1, beam, found)
        code = -1
        while code < 0 and top > bottom:
            top -= 1
            code = _entry(sight, top, found)
    return found


@kernel
def trace(sight: Any, layer: Any, number: int) -> None:
    """Trace a placed layer into the tiles, as layer `number`."""
    for y in range(sight.sizes[HEIGHT] if len(layer.parts) else 0):
        for x in range(sight.sizes[WIDTH]):
            beam, sees = _pixel_beam(sight, x, y)
            if not sees:
                continue
            found = _read(sight, x, y)
            for group in range(len(layer.parts) // LANES):
                for top in range(
                    _push_boxes(sight, layer.boxes, group, beam, found, np.int64(0)) - 1, -1, -1
                ):
                    part = _entry(sight, top, found)
                    if part >= 0:
                        found = _trace_part(
                            sight, layer, number, part, _part_beam(layer, part, beam), found, top
                        )
            _write(sight, x, y, found)
