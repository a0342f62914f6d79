"""What happens to a place after its survey: lights change and furniture moves."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from spinspace.errors import InputError
from spinspace.floor import FloorGrid

from .lighting import light_map
from .mesh import Mesh
from .scene import Scene
from .settings import STEP

ASSUMED_LAMP_SPACING = 2.5
ASSUMED_LAMP = (1.5, 0.4, 0.4, 0.4)
WARMTH = np.array((0.15, 0, -0.2))
SHADOW_EDGE = 1.0

TALLEST_MOVED, LONGEST_MOVED = 1.7, 2.6
FARTHEST_MOVE, WIDEST_TURN = 0.8, math.radians(30)
ATTEMPTS = 12
TOUCH = 0.02
SURROUNDINGS = 1.5
LARGEST_POCKET_M2 = 0.1


def relight(scene: Scene, rng: np.random.Generator, amount: float = 0.5) -> Scene:
    """The scene under other light, from the same at `amount` 0 to a different time of day at 1.

    At 1, half of the lamps and windows go dark and the others get up to twice as bright, and the whole
    gets up to half a stop brighter or darker, and warmer or cooler. A scene without lamps, such as a
    scan, is taken to be lit by a grid of them. Changes do not add up: each starts from the original.
    """
    if not _checked(amount):
        return scene
    lamps = scene.lamps if len(scene.lamps) else _assumed_lamps(scene)
    changed = lamps.copy()
    switched_on = rng.random(len(lamps)) >= amount / 2
    changed[:, 3:] *= (switched_on * (1 + amount * rng.uniform(-1, 1, len(lamps))))[:, None]
    light = light_map(scene.mesh, changed)
    gain = light.gain * 2 ** (amount * (rng.uniform(-0.5, 0.5) + rng.uniform(-1, 1) * WARMTH))
    if not len(scene.lamps):
        gain /= light_map(scene.mesh, lamps).gain  # The colours already hold the original light.
    return replace(scene, light=replace(light, gain=gain.clip(0, 2).astype(np.float32)))


def darken_side(scene: Scene, rng: np.random.Generator, amount: float = 0.5) -> Scene:
    """The scene with `amount` of the light taken from one half of its floor, in a random direction."""
    if not _checked(amount):
        return scene
    light = scene.light
    if light is None:
        unlit = light_map(scene.mesh, np.empty((0, 6)))
        light = replace(unlit, gain=np.ones_like(unlit.gain))
    angle = rng.uniform(0, math.tau)
    direction = np.array((math.cos(angle), math.sin(angle)))
    middle = np.median(scene.walkable.centres(*np.nonzero(scene.walkable.free)) @ direction)
    cells = (np.indices(light.gain.shape[1::-1]).T + 0.5) * light.resolution + light.origin
    darkness = ((cells @ direction - middle) / SHADOW_EDGE + 0.5).clip(0, 1)
    gain = light.gain * (1 - amount * darkness[..., None])
    return replace(scene, light=replace(light, gain=gain.astype(np.float32)))


def move_furniture(scene: Scene, rng: np.random.Generator, amount: float = 0.5) -> Scene:
    """The scene with the share `amount` of its loose furniture pushed and turned, and its floor found anew.

    A piece stays where it is if every move that is tried would hit something or block a way.
    """
    if not _checked(amount):
        return scene
    pieces = loose_pieces(scene.mesh)
    if not pieces:
        raise InputError(f"{scene.name} has no separate pieces of furniture that could be moved")
    vertices, free = scene.mesh.vertices.copy(), scene.floor.free.copy()
    for number in rng.permutation(len(pieces))[: math.ceil(amount * len(pieces))]:
        vertices[pieces[number], :2] = _push(vertices[pieces[number], :2].astype(float), scene, free, rng)
    mesh = replace(scene.mesh, vertices=vertices)
    anew = Scene.from_mesh(scene.name, mesh, radius=scene.radius, height=scene.height)
    return replace(scene, mesh=mesh, floor=anew.floor, walkable=anew.walkable)


def _checked(amount: float) -> float:
    if not isinstance(amount, Real) or not 0 <= amount <= 1:
        raise InputError(f"the amount of change must be a number from 0 to 1, not {amount!r}")
    return amount


def _assumed_lamps(scene: Scene) -> np.ndarray:
    """One lamp over the walkable floor in each square of a coarse grid."""
    points = scene.walkable.centres(*np.nonzero(scene.walkable.free))
    squares, offsets = np.divmod(points - points.min(axis=0), ASSUMED_LAMP_SPACING)
    central = np.argsort(np.abs(offsets - ASSUMED_LAMP_SPACING / 2).sum(axis=1), kind="stable")
    chosen = central[np.unique(squares[central] @ (1, 1j), return_index=True)[1]]
    return np.column_stack([points[chosen], np.tile(ASSUMED_LAMP, (len(chosen), 1))])


def loose_pieces(mesh: Mesh) -> list[np.ndarray]:
    """The vertices of each piece that stands alone on the floor and that a person could push."""
    parts = np.zeros(len(mesh.vertices), np.int32)
    parts[mesh.faces] = mesh.face_parts[:, None]
    pieces = [index for (index,) in ndimage.value_indices(parts, ignore_value=0).values()]
    if not pieces:
        return []
    low, high = (
        np.array([limit(mesh.vertices[piece], axis=0) for piece in pieces]) for limit in (np.min, np.max)
    )
    size = high - low
    loose = (abs(low[:, 2]) < STEP) & (high[:, 2] > STEP) & (high[:, 2] < TALLEST_MOVED)
    loose &= ((size[:, :2] > TOUCH) & (size[:, :2] < LONGEST_MOVED)).all(axis=1)

    def alone(number: int) -> bool:
        """Whatever stands on a piece would be left in the air. Rugs under it do not count."""
        overlap = np.minimum(high, high[number]) - np.maximum(low, low[number])
        return ((overlap > (TOUCH, TOUCH, -TOUCH)).all(axis=1) & (high[:, 2] > STEP)).sum() == 1

    return [pieces[number] for number in np.flatnonzero(loose).tolist() if alone(number)]


def _push(points: np.ndarray, scene: Scene, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where a piece's points `(N, 2)` end up. The floor's cells `free` are kept up to date."""
    grid, centre = scene.floor, (points.min(axis=0) + points.max(axis=0)) / 2
    reach = np.linalg.norm(points - centre, axis=1).max() + FARTHEST_MOVE + SURROUNDINGS
    window = tuple(slice(max(low, 0), high) for low, high in grid.cells([centre - reach, centre + reach]))
    before = free[window]
    rows, columns = np.indices(before.shape)
    cells = grid.centres(rows + window[0].start, columns + window[1].start) - centre
    sides = ConvexHull(points - centre, qhull_options="QJ").equations

    def covers(offsets: np.ndarray, margin: float) -> np.ndarray:
        return (offsets @ sides[:, :2].T + sides[:, 2] < margin).all(axis=-1)

    # The piece's own cells come free, except beside blocked ones: a wall or a neighbour may share those.
    own = covers(cells, grid.resolution)
    clear = before | (own & ~ndimage.binary_dilation(~before & ~own, iterations=2))
    way = FloorGrid(before | own, tuple(cells[0, 0] - grid.resolution / 2), grid.resolution)
    for _ in range(ATTEMPTS):
        bearing, turn = rng.uniform(0, math.tau), rng.uniform(-WIDEST_TURN, WIDEST_TURN)
        shift = rng.uniform(0.25, 1) * FARTHEST_MOVE * np.array((math.cos(bearing), math.sin(bearing)))
        rotation = np.array(((math.cos(turn), -math.sin(turn)), (math.sin(turn), math.cos(turn))))
        taken = covers((cells - shift) @ rotation, grid.resolution)
        fits = way.in_sight((0, 0), shift) and not (taken & ~clear).any()
        if fits and _stays_connected(before, clear & ~taken, scene):
            free[window] = clear & ~taken
            return (points - centre) @ rotation.T + centre + shift
    return points


def _stays_connected(before: np.ndarray, after: np.ndarray, scene: Scene) -> bool:
    """Whether the robot can still get, within a window of the floor, wherever it could before."""
    resolution = scene.floor.resolution
    # The margin asks for a way that is a little wider than the robot.
    old, new = (
        ndimage.label(ndimage.distance_transform_edt(free) > scene.radius / resolution + margin)[0]
        for free, margin in ((before, 0), (after, 2))
    )
    shared = np.zeros((old.max() + 1, new.max() + 1), int)
    np.add.at(shared, (old, new), 1)
    cut_off = shared[1:, 1:].sum() - shared[1:, 1:].max(axis=1, initial=0).sum()
    rim = np.pad(np.zeros(np.subtract(old.shape, 2), bool), 1, constant_values=True) & (new > 0) & (old > 0)
    ways_out_parted = len(set(zip(old[rim], new[rim], strict=True))) > len(set(old[rim]))
    return cut_off * resolution**2 < LARGEST_POCKET_M2 and not ways_out_parted
