"""What people look like: a trunk and four limbs of few triangles, in varied sizes and clothes."""

import colorsys
import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenes.mesh import Material, Mesh

PARTS = 5  # The trunk with the head, the left and right leg, and the left and right arm.

# Each shape turns a profile of (height, radius) about z, in this many sides. A radius of 0 is a tip.
_PROFILES = {
    "trunk": (6, ((0.0, 0.85), (0.85, 1.0), (1.08, 0.0))),
    "skirt": (6, ((-1.0, 1.15), (0.0, 0.85))),
    "head": (5, ((-1.5, 0.0), (-0.4, 0.9), (0.6, 1.0))),
    "hair": (5, ((-0.3, 1.0), (0.6, 0.95), (1.0, 0.0))),
    "limb": (4, ((-1.0, 0.62), (0.0, 1.0))),
    "shoe": (4, ((0.0, 1.0), (1.0, 0.0))),
    "hand": (3, ((-1.0, 0.0), (0.0, 1.0))),
}
_SKIN = np.array([(250, 214, 186), (208, 156, 116), (140, 94, 62), (78, 52, 38)])
_HAIR = np.array([(24, 20, 18), (66, 44, 28), (126, 82, 42), (204, 170, 100), (178, 176, 172)])
_TROUSERS = np.array(
    [(44, 62, 98), (82, 112, 150), (32, 32, 36), (96, 96, 100), (176, 156, 120), (84, 92, 60)]
)
_SHOES = np.array([(26, 24, 24), (84, 56, 36), (226, 226, 222)])
_PLAIN = (Material(),)


class Piece(NamedTuple):
    """A shape of one colour, scaled and then placed in the frame of a part."""

    part: int
    shape: str
    scale: tuple[float, float, float]
    offset: tuple[float, float, float]
    color: np.ndarray  # (3,) from 0 to 255


@dataclass(frozen=True, eq=False)
class Figure:
    """One person, facing +x and standing on z = 0. Limbs swing about the y axis of their pivots."""

    height: float
    pivots: np.ndarray  # (PARTS, 3)
    pieces: tuple[Piece, ...]  # in the order of their parts

    @functools.cached_property
    def meshes(self) -> list[Mesh]:
        """Each part's triangles, in the frame of its pivot."""
        return [Mesh.join([_mesh(p) for p in self.pieces if p.part == part]) for part in range(PARTS)]


def draw_figure(rng: np.random.Generator) -> Figure:
    height, build = float(np.clip(rng.normal(1.71, 0.1), 1.45, 1.98)), rng.uniform(0.82, 1.15)
    hip, shoulder, head = 0.52 * height, 0.81 * height, 0.062 * height
    depth, width, arm = 0.135 * build**1.5, 0.17 * build, 0.35 * height
    skin = np.array([np.interp(tone, range(4), c) for tone in [rng.uniform(0, 3)] for c in _SKIN.T])
    shirt = 255 * np.array(colorsys.hsv_to_rgb(rng.random(), 0.85 * rng.random(), rng.uniform(0.2, 0.95)))
    hair, trousers, shoes = (rng.choice(colors) for colors in (_HAIR, _TROUSERS, _SHOES))
    has_skirt, has_coat, is_sleeved, is_long_haired = rng.random(4) < (0.25, 0.25, 0.65, 0.4)
    waist = hip - 0.02
    pieces = [
        Piece(0, "trunk", (depth, width * 1.1, (shoulder - waist) / 0.87), (0, 0, waist), shirt),
        Piece(0, "head", (0.1, 0.085, head), (0.01, 0, height - head), skin),
        Piece(0, "hair", (0.112, 0.1, head), (-0.012, 0, height - head + 0.01), hair),
    ]
    if is_long_haired:
        pieces[2] = Piece(0, "hair", (0.105, 0.11, 2.2 * head), (-0.035, 0, height - 2.1 * head), hair)
    if has_skirt or has_coat:
        color = trousers if has_skirt else shirt
        pieces.append(
            Piece(0, "skirt", (depth * 1.1, width * 1.1, rng.uniform(0.2, 0.45)), (0, 0, waist), color)
        )
    for part in (1, 2):
        pieces.append(
            Piece(
                part,
                "limb",
                (0.11 * build, 0.1 * build, hip - 0.03),
                (0, 0, 0),
                skin if has_skirt else trousers,
            )
        )
        pieces.append(Piece(part, "shoe", (0.17, 0.09, 0.13), (0.04, 0, -hip), shoes))
    for part in (3, 4):
        pieces.append(
            Piece(part, "limb", (0.068 * build, 0.055 * build, arm), (0, 0, 0), shirt if is_sleeved else skin)
        )
        pieces.append(Piece(part, "hand", (0.05, 0.04, 0.16), (0, 0, -arm), skin))
    legs, arms = 0.48 * width, width + 0.025
    pivots = [(0, 0, 0), (0, legs, hip), (0, -legs, hip), (0, arms, shoulder), (0, -arms, shoulder)]
    return Figure(height, np.array(pivots), tuple(pieces))


@functools.cache
def unit_shape(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and outward faces of a closed shape."""
    sides, profile = _PROFILES[name]
    angles = np.pi * (2 * np.arange(sides) + (sides == 4)) / sides
    vertices = np.array([(r * np.cos(a), r * np.sin(a), z) for z, r in profile for a in angles])
    faces = []
    for ring in range(len(profile) - 1):
        for side in range(sides):
            a, b = ring * sides + side, ring * sides + (side + 1) % sides
            faces += [(a, b, b + sides)] * (profile[ring][1] > 0)
            faces += [(a, b + sides, a + sides)] * (profile[ring + 1][1] > 0)
    top = len(vertices) - sides
    faces += [(0, k + 1, k) for k in range(1, sides - 1)] * (profile[0][1] > 0)
    faces += [(top, top + k, top + k + 1) for k in range(1, sides - 1)] * (profile[-1][1] > 0)
    # The vertices of a tip coincide, and become one.
    vertices, merged = np.unique(vertices.round(6) + 0.0, axis=0, return_inverse=True)
    return vertices, merged[np.array(faces)].astype(np.int32)


def _mesh(piece: Piece) -> Mesh:
    vertices, faces = unit_shape(piece.shape)
    zeros = np.zeros(len(faces), np.int32)
    return Mesh(
        (vertices * piece.scale + piece.offset).astype(np.float32),
        faces,
        np.zeros((len(vertices), 2), np.float32),
        np.full((len(vertices), 3), piece.color, np.uint8),
        zeros,
        zeros,
        _PLAIN,
    )
