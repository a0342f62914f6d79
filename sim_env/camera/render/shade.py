"""Hits to colours. A triangle is shaded once a pixel, in the middle of the samples that it covers."""

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np

from scenes.light import LightMap

from ..simd import (
    LANES,
    Matrix,
    Memory,
    Value,
    Vector,
    constant,
    fma,
    greatest,
    kernel,
    lane_numbers,
    lowest_bit,
    polynomial,
    vectorised,
    where,
)
from .geometry import read_frame, tile_pixels
from .model import FRAME_WORDS, LABEL_BITS, TRIANGLE_WORDS
from .sight import (
    COLUMN_ANGLE,
    HITS,
    LAYER_SHIFT,
    OFFSETS,
    RAY_WORDS,
    ROW_RISE,
    SAMPLES,
    SAMPLES_USED,
    TILE_COLUMNS,
    TILE_ROWS,
    TILES_TALL,
    TOP,
    WIDTH,
)
from .textures import LIT, bilinear, bordered, channels, corner_before, find_texels, mipmap_level

# The scratch holds a tile's fragments, one row for each sample, and then a list of fragments. Both come as
# codes (a pixel, above one bit for each sample covered) and as triangles.
_TILE_CODES, _TILE_TRIANGLES, _CODES, _TRIANGLES = 0, 128, 256, 1280
_BATCH = 512
# After them wait groups of textured fragments, as rows of lanes, while their texels come from memory.
_WAITING, _WAITING_ROWS = 2304 // LANES, 9
UNIT_GAIN = 128
# Taylor series in the square of an angle, exact in `float32` up to a quarter turn.
_COSINE, _SINE = ([(-1) ** n / math.factorial(2 * n + odd) for n in range(7)] for odd in range(2))


class Light(NamedTuple):
    texels: np.ndarray  # (rows + 1, columns + 1, 4) int32, the four gains around each corner; or empty
    numbers: np.ndarray  # float32: origin (2), cells a metre, columns, rows


def pack_light(light: LightMap | None) -> Light:
    if light is None:
        return Light(np.zeros((0, 0, 4), np.int32), np.zeros(0, np.float32))
    gain = np.clip(np.rint(light.gain * UNIT_GAIN), 0, 255).astype(np.uint8)
    numbers = *light.origin, 1 / light.resolution, *gain.shape[1::-1]
    quads = np.lib.stride_tricks.sliding_window_view(bordered(gain), (2, 2))
    return Light(quads.reshape(*quads.shape[:2], 4).copy(), np.array(numbers, np.float32))


def direction_shade(x: Any, y: Any, z: Any) -> Any:
    """Brightness by a surface's normal on the viewer's side: floors 1, ceilings 0.88, each wall its own."""
    return 0.84 + 0.10 * x + 0.05 * y + (0.06 + 0.10 * z) * z


class Surface(NamedTuple):
    """Where sixteen fragments lie, in the scene's frame."""

    point: Vector
    normal: Vector  # Unit length, towards the viewer.
    range: Value  # Along the pixel's central ray.
    weights: tuple[Value, Value]  # Of the second and third corner.
    across: tuple[Value, ...]  # How those change over the fragment's width.
    down: tuple[Value, ...]


@vectorised
def _split_tile(sight: Any, number: Value, column: Value, row: Value) -> tuple[Value, Any]:
    """Group each pixel's samples by triangle. Return a bit for each centre, and for each further group."""
    hits = [
        lanes.as_int()
        for lanes in sight.tiles.rows((column * sight.sizes[TILES_TALL] + row) * TILE_ROWS + HITS, SAMPLES)
    ]
    x, y = tile_pixels(column, row)
    pixel = (y * sight.sizes[WIDTH] + x) << SAMPLES
    firsts = []
    for sample, hit in enumerate(hits):
        covered = sum(where(hit.equals(hits[other]), 1 << other, 0) for other in range(sample, SAMPLES))
        repeats = [~hit.equals(earlier) for earlier in hits[:sample]]
        firsts.append(functools.reduce(operator.and_, repeats, (hit >> LAYER_SHIFT).equals(number)).bits())
        sight.scratch.store(_TILE_CODES + sample * LANES, (pixel | covered).as_float())
        sight.scratch.store(_TILE_TRIANGLES + sample * LANES, (hit & ((1 << LAYER_SHIFT) - 1)).as_float())
    return firsts[0], sum(bits << (LANES * sample) for sample, bits in enumerate(firsts[1:]))


@vectorised
def _list_centres(sight: Any, count: Value) -> None:
    for source, target in ((_TILE_CODES, _CODES), (_TILE_TRIANGLES, _TRIANGLES)):
        sight.scratch.store(count + target, sight.scratch.load(source))


@kernel
def _list_fragments(scratch: Any, count: int, bits: int, first: int) -> int:
    while bits:
        slot = lowest_bit(bits) + first
        bits &= bits - 1
        scratch[np.uint64(_CODES + count)] = scratch[np.uint64(_TILE_CODES + slot)]
        scratch[np.uint64(_TRIANGLES + count)] = scratch[np.uint64(_TILE_TRIANGLES + slot)]
        count += 1
    return count


@vectorised
def _fetch(sight: Any, layer: Any, first: Value, count: Value) -> tuple[Value, Any, Any, Any]:
    """Sixteen codes, their triangles' corner and edges, the rest of their records, and their materials."""
    listed = lane_numbers() < count - first
    codes, triangles = (
        where(listed, sight.scratch.load(first + start).as_int(), 0) for start in (_CODES, _TRIANGLES)
    )
    for lane in range(LANES):  # A scan's records do not fit in the processor's cache.
        later = sight.scratch[first + (_TRIANGLES + LANES + lane)].as_int() * TRIANGLE_WORDS
        layer.triangles.prefetch(later)
        layer.triangles.prefetch(later + (TRIANGLE_WORDS - 1))
    words = layer.triangles.gather(triangles * TRIANGLE_WORDS, TRIANGLE_WORDS)
    material = layer.materials.gather(words[19].as_int() * 4, 4)
    return codes, tuple(Vector.several(words[:9])), tuple(words[9:19]), tuple(material)


@vectorised
def _moved(layer: Any, triangle: tuple[Vector, ...], record: Any) -> tuple[Vector, ...]:
    part = record[6].as_int() >> LABEL_BITS
    *rows, position = Vector.several(layer.frames.gather(part * FRAME_WORDS + 12, 12))
    corner, *edges = Matrix(*rows).each(triangle)
    return corner + position, *edges


def _coverage(codes: Value) -> tuple[Value, Value, Value]:
    """How many samples are covered, and their mean offset across and down."""
    covered = [(codes & (1 << sample)) > 0 for sample in range(SAMPLES)]
    count = (codes & ((1 << SAMPLES) - 1)).count_bits().to_float()
    x, y = (
        sum(where(bit, offset[axis], 0.0) for bit, offset in zip(covered[1:], OFFSETS[1:], strict=True))
        / greatest(count, 1.0)
        for axis in range(2)
    )
    return count, x, y


@vectorised
def _cylinder_rays(sight: Any, view: Memory, codes: Value) -> tuple[Vector, ...]:
    """As in a ray's record, in the scene's frame. Computing them is quicker than fetching them."""
    pixel, width = (codes >> SAMPLES) + 0.5, sight.sizes[WIDTH]
    row = (pixel / width).floor()
    angle, step = sight.cylinder[COLUMN_ANGLE], sight.cylinder[ROW_RISE]
    half = fma(row + 0.5, width, -pixel) * (angle * 0.5)
    half_cos, half_sin = (polynomial(terms, half * half) for terms in (_COSINE, _SINE))
    half_sin = half_sin * half
    cos, sin = fma(half_cos, half_cos, -(half_sin * half_sin)), 2 * half_sin * half_cos
    forward, left, up = (
        Vector(*(word.spread() for word in axis)) for axis in read_frame(view)[0].transposed()
    )
    centre = (forward * cos).along(left, sin).along(up, fma(row + 0.5, -step, sight.cylinder[TOP]))
    origin = Vector(*[constant(-0.0).spread()] * 3)
    return centre, (forward * (angle * sin)).along(left, -angle * cos), up * -step, origin


@vectorised
def _stored_rays(sight: Any, view: Memory, codes: Value) -> tuple[Vector, ...]:
    words = sight.rays.gather((codes >> SAMPLES) * RAY_WORDS, RAY_WORDS)
    return read_frame(view)[0].each(Vector.several(words))


@vectorised
def _surface(sight: Any, view: Memory, codes: Value, rays: Any, triangle: tuple[Vector, ...]) -> Surface:
    (centre, across, down, origin), eye = rays, read_frame(view)[1]
    count, x, y = _coverage(codes)
    direction = centre.along(across, x).along(down, y)
    corner, first, second = triangle
    start, normal = (eye - corner) + origin, first.cross(second)
    per_facing = 1 / normal.dot(direction)
    duals = start.cross(second), first.cross(start)
    b, c = ((dual.dot(direction) * per_facing).clip(0.0, 1.0) for dual in duals)
    # A single ray has no footprint.
    size = (count * where(sight.sizes[SAMPLES_USED] > 1, 1 / SAMPLES, 0.0)).sqrt() * per_facing
    steps = [
        tuple(
            (dual.dot(step) - weight * normal.dot(step)) * size
            for dual, weight in zip(duals, (b, c), strict=True)
        )
        for step in (across, down)
    ]
    height, length = normal.dot(start), normal.dot(normal).sqrt()
    distance = abs(height / normal.dot(centre)) * centre.dot(centre).sqrt()
    facing = normal * (where(height < 0, -1.0, 1.0) / greatest(length, 1e-30))
    return Surface(corner.along(first, b).along(second, c), facing, distance, (b, c), *steps)


@vectorised
def _plain_colour(surface: Surface, record: Any, material: Any) -> Vector:
    a, b, c = (channels(word.as_int()) for word in record[7:10])
    colour = a.along(b - a, surface.weights[0]).along(c - a, surface.weights[1])
    return colour * where((material[1] & LIT) > 0, direction_shade(*surface.normal), 1.0)


@vectorised
def _has_texture(material: Any) -> Value:
    return (material[0] > 0).any()


@vectorised
def _order_texels(
    sight: Any, layer: Any, group: Value, surface: Surface, record: Any, material: Any, fragments: Any
) -> None:
    def change(weights: tuple[Value, ...]) -> list[Value]:
        return [fma(weights[0], record[2 + axis], weights[1] * record[4 + axis]) for axis in range(2)]

    level = mipmap_level(layer, material, change(surface.across), change(surface.down))
    uv = [start + step for start, step in zip(record[:2], change(surface.weights), strict=True)]
    first = (group * _WAITING_ROWS + _WAITING) * LANES
    for row, lanes in enumerate((*find_texels(level, material[1], uv), *fragments)):
        sight.scratch.store(first + row * LANES, lanes.as_float())
    for lane in range(2 * LANES):
        layer.texels.prefetch(sight.scratch[first + lane].as_int())


@vectorised
def _textured(sight: Any, layer: Any, group: Value) -> tuple[Value, ...]:
    upper, lower, right, down, codes, marks, *colour = sight.scratch.rows(
        group * _WAITING_ROWS + _WAITING, _WAITING_ROWS
    )
    quad = layer.texels.gather(upper.as_int(), 2) + layer.texels.gather(lower.as_int(), 2)
    return codes.as_int(), marks, *(Vector(*colour) * (1 / 255)).times(bilinear(quad, right, down))


@vectorised
def _lit(light: Any, surface: Surface, colour: Vector) -> Vector:
    """The light is read a cell out from the surface, so that a wall shows that of the viewer's room."""
    numbers = light.numbers
    x, y = (
        fma(surface.point[axis] - numbers[axis], numbers[2], surface.normal[axis]).clip(
            0.0, numbers[3 + axis]
        )
        for axis in range(2)
    )
    column, row, right, down = corner_before(x, y)
    gain = bilinear(light.texels.gather((row * (numbers[3].to_int() + 1) + column) * 4, 4), right, down)
    return (colour * (1 / UNIT_GAIN)).times(gain)


@vectorised
def _fragments(sight: Any, codes: Value, surface: Surface, record: Any, colour: Vector) -> tuple[Value, ...]:
    """Their codes, the range and label of those at a pixel's centre, and their shares of its colour."""
    share = _coverage(codes)[0] * (1 / sight.sizes[SAMPLES_USED].to_float())
    labels = (1 << LABEL_BITS) - 1
    mark = (surface.range.clip(1e-9, 1e30).as_int() & ~labels) | (record[6].as_int() & labels)
    shares = (channel.clip(0.0, 1e4) * share for channel in colour)
    return codes, where((codes & 1) > 0, mark, 0).as_float(), *shares


@vectorised
def _accumulate(sight: Any, fragments: tuple[Value, ...]) -> None:
    codes, marks, *colour = fragments
    sight.image.scatter((codes >> SAMPLES) * 4, (*colour, marks), add=True)


@kernel
def _shade_list(sight: Any, layer: Any, moving: bool, light: Light, view: Any, count: int) -> None:
    waiting = 0
    for first in range(0, count, LANES):
        codes, triangle, record, material = _fetch(sight, layer, first, count)
        if moving:
            triangle = _moved(layer, triangle, record)
        rays = _cylinder_rays(sight, view, codes) if len(sight.cylinder) else _stored_rays(sight, view, codes)
        surface = _surface(sight, view, codes, rays, triangle)
        colour = _plain_colour(surface, record, material)
        if len(light.texels):
            colour = _lit(light, surface, colour)
        fragments = _fragments(sight, codes, surface, record, colour)
        if _has_texture(material):
            _order_texels(sight, layer, waiting, surface, record, material, fragments)
            waiting += 1
        else:
            _accumulate(sight, fragments)
    for group in range(waiting):
        _accumulate(sight, _textured(sight, layer, group))


@kernel
def shade(sight: Any, layer: Any, number: int, light: Light, view: Any) -> None:
    """Add to the image the colours of the hits on layer `number`. Layer 0 rests in the scene's frame."""
    if not len(layer.parts):
        return
    count = np.int64(0)
    columns, rows = sight.sizes[TILE_COLUMNS], sight.sizes[TILES_TALL]
    for column in range(columns):
        for row in range(rows):
            centres, others = _split_tile(sight, number, column, row)
            if centres == (1 << LANES) - 1:
                _list_centres(sight, count)
                count += LANES
            else:
                count = _list_fragments(sight.scratch, count, centres, np.int64(0))
            count = _list_fragments(sight.scratch, count, others, np.int64(LANES))
            if count >= _BATCH or (column == columns - 1 and row == rows - 1):
                _shade_list(sight, layer, number > 0, light, view, count)
                count = np.int64(0)
