"""What drawing and tracing share: placing parts, the edges of triangles, and cut-outs."""

from typing import Any

from ..simd import LANES, Matrix, Memory, Value, Vector, fma, kernel, lane_numbers, least, vectorised, where
from .model import BACK_FACTOR, FRAME_WORDS, PART_WORDS, TRIANGLE_WORDS
from .sight import HEIGHT, HITS, NEARNESS, SAMPLES, TILE, TILE_COLUMNS, TILE_ROWS, TILES_TALL, WIDTH
from .textures import opaque
from .tree import NODE_ROWS

# The stack of boxes to visit lies in the scratch, after the rows that a set-up leaf takes.
_STACK = 16 * LANES


def read_frame(words: Memory, start: Any = 0) -> tuple[Matrix, Vector]:
    """A rotation and a position, stored as twelve words."""
    *rows, position = Vector.several([words[start + word] for word in range(12)])
    return Matrix(*rows), position


@vectorised
def _place_group(layer: Any, view: Memory, group: Value) -> None:
    """Turn sixteen poses, which wait in their frames' place, into frames and boxes as the camera has them."""
    numbers = lane_numbers() + group * LANES
    pose = layer.frames.gather(numbers * FRAME_WORDS, 8)
    position, rotation = Vector(*pose[:3]), Matrix.from_quaternion(*pose[3:7])
    camera, eye = read_frame(view)
    to_camera, local_eye = camera.transposed() @ rotation, rotation.transposed()(eye - position)
    words = [word for vector in (*to_camera, local_eye, *rotation, position) for word in vector]
    for first in range(0, FRAME_WORDS, 4):
        layer.frames.scatter(numbers * FRAME_WORDS + first, words[first : first + 4])
    centre, half = Vector.several(layer.parts.gather(numbers * PART_WORDS, PART_WORDS))
    centre, extent = to_camera(centre - local_eye), abs(to_camera)(half)
    placed = (half.x > 0) & (abs(centre).dot((1.0, 1.0, 1.0)) < 1e12)  # NaN fails this too.
    rows = (*centre, where(placed, extent.x, -1.0), extent.y, extent.z, numbers.as_float())
    for row, lanes in enumerate(rows):
        layer.boxes.store((group * NODE_ROWS + row) * LANES, lanes)


@kernel
def place(layer: Any, view: Any) -> None:
    """`view` is the camera's rotation, by rows, and its position."""
    for part in range(len(layer.poses)):
        for word in range(7):
            layer.frames[part, word] = layer.poses[part, word]
    for group in range(len(layer.parts) // LANES):
        _place_group(layer, view, group)


def push(sight: Any, top: Value, shown: Value, codes: Value, nearness: Value, *extra: Value) -> Value:
    """Stack the boxes that are `shown`, the nearest on top, with two extra words. Return the new height."""
    keys = (where(shown, nearness, 1e30).as_int() & -LANES) | (LANES - 1 - lane_numbers())
    ranks = sum((keys.lane(lane) < keys).to_int() for lane in range(LANES))
    sight.scratch.scatter((ranks + top) * 4 + _STACK, (codes, nearness, *extra))
    return top + shown.bits().count_bits()


def stacked(sight: Any, top: Value) -> list[Value]:
    """The four words of an entry of the stack."""
    code, *others = (sight.scratch[top * 4 + _STACK + word] for word in range(4))
    return [code.as_int(), *others]


@vectorised
def part_root(layer: Any, part: Value) -> tuple[Value, Value]:
    """The code of a part's tree, and whether its backs can show: it is open, or the eye may be inside."""
    *box, root, closed = (layer.parts[part * PART_WORDS + word] for word in range(PART_WORDS))
    (centre, half), eye = Vector.several(box), read_frame(layer.frames, part * FRAME_WORDS)[1]
    return root.as_int(), closed.as_int().equals(0) | (least(*(half - abs(eye - centre))) > 0)


def tile_pixels(column: Value, row: Value) -> tuple[Value, Value]:
    """The column and row of each pixel in a tile."""
    return (lane_numbers() & (TILE - 1)) + column * TILE, (lane_numbers() >> 2) + row * TILE


@vectorised
def _clear_tile(sight: Any, column: Value, row: Value) -> None:
    x, y = tile_pixels(column, row)
    # Lanes past the image's edge are so near that nothing is ever drawn there.
    nearness = where((x < sight.sizes[WIDTH]) & (y < sight.sizes[HEIGHT]), 0.0, float("inf"))
    start = (column * sight.sizes[TILES_TALL] + row) * (TILE_ROWS * LANES)
    for number in range(NEARNESS + SAMPLES):
        sight.tiles.store(start + number * LANES, nearness)
    for number in range(SAMPLES):
        sight.tiles.store(start + (HITS + number) * LANES, (lane_numbers() | -1).as_float())


@kernel
def clear(sight: Any) -> None:
    for column in range(sight.sizes[TILE_COLUMNS]):
        for row in range(sight.sizes[TILES_TALL]):
            _clear_tile(sight, column, row)
    for word in range(sight.image.size):
        sight.image.flat[word] = 0


def edge_planes(a: Vector, b: Vector, c: Vector, factor: Value) -> tuple[list[Vector], Value, Value]:
    """Four vectors for a triangle whose corners are given from the eye, whether it shows, and its front.

    A direction hits it where its products with the first three are all at least 0. They are then in
    proportion to the weights of a, b and c, and the product with the fourth is the hit's nearness.
    Neighbours get exactly opposite vectors for the edge that they share, so no ray slips between them.
    """
    normal = (b - a).cross(c - a)
    volume = normal.dot(a)
    front = volume < 0
    sign = volume.as_int() & -(1 << 31)
    edges = [(p + q).cross(q - p) for p, q in ((b, c), (c, a), (a, b))]
    planes = [Vector(*((part.as_int() ^ sign).as_float() for part in edge)) for edge in edges]
    planes.append(normal * (abs(factor) * where(front, 1.0, BACK_FACTOR) / volume))
    return planes, abs(volume) > abs(normal).dot(abs(a)) * 1e-6, front


def solid(layer: Any, triangle: Value, weights: list[Value]) -> Value:
    """Whether cut-out triangles are present at the points with these weights of their corners."""
    words = layer.triangles.gather(triangle.spread() * TRIANGLE_WORDS + 8, 12)
    b, c = (weight / (weights[0] + weights[1] + weights[2]) for weight in weights[1:3])
    uv = [fma(c, words[5 + axis], fma(b, words[3 + axis], words[1 + axis])) for axis in range(2)]
    return opaque(layer, layer.materials.gather(words[11].as_int() * 4, 4), uv)
