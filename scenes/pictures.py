"""A coloured plan of a scene."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from .floor.columns import cover, pierce
from .floor.raster import shadow
from .mesh import Mesh, Wrap

if TYPE_CHECKING:
    from .scene import Scene

_CUT = 1.5  # The plan shows what is under this height, as an architect's does.
_DEPTH = 0.25
_MARGIN = 0.5
_THICKEST = 0.8
_WALL = (52, 58, 68)


def top_view(scene: "Scene", pixels: int = 400_000) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """An RGB picture from above, with +y up, and its `(x_min, x_max, y_min, y_max)`."""
    mesh, (west, east, south, north) = scene.mesh, scene.floor.extent
    low, high = np.array([west, south]) - _MARGIN, np.array([east, north]) + _MARGIN
    step, shape = cover(low, high, pixels)
    heights = mesh.vertices[mesh.faces.T, 2]
    chosen = np.flatnonzero((heights.min(axis=0) <= _CUT) & (heights.max(axis=0) >= -_DEPTH))
    hits = pierce(mesh.vertices, mesh.faces[chosen], low, step, shape)
    seen = np.flatnonzero((hits.z <= _CUT) & (hits.z >= -_DEPTH))
    seen = seen[np.diff(hits.cell[seen], append=-1) != 0]  # The highest of each column.
    image = np.full((shape[0] * shape[1], 3), 255.0)
    image[hits.cell[seen]] = colors_at(mesh, chosen[hits.face[seen]], hits.weights[seen])
    is_covered = np.bincount(hits.cell[seen], minlength=len(image)).reshape(shape) > 0
    relief = np.zeros(len(image))
    relief[hits.cell[seen]] = hits.z[seen]
    # Edges are darkened where the height jumps, so that furniture shows on a floor of its own colour.
    edges = np.hypot(*np.gradient(np.pad(relief.reshape(shape), 1, "edge")))[1:-1, 1:-1]
    image = image.reshape(*shape, 3) * (1 - np.minimum(3 * edges, 0.4))[..., None]
    points = (mesh.vertices - np.append(low, 0)) / (step, step, 1)
    cut = shadow(points, mesh.faces[chosen], _CUT - 0.01, _CUT, shape)[..., 0] > 0
    # Walls and cupboards are hollow: what the cut parts from the floor is solid, unless it is wide.
    regions, count = ndimage.label(~cut)
    on_floor = scene.floor.is_free(low + step * (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5))
    is_parted = (np.bincount(regions[on_floor], minlength=count + 1) == 0)[regions] & is_covered
    is_wide = ndimage.grey_opening(is_parted & ~cut, 2 * int(_THICKEST / 2 / step) + 1)
    image[cut | (is_parted & ~is_wide)] = _WALL
    (west, south), (east, north) = low.tolist(), (low + step * np.array(shape[::-1])).tolist()
    return image[::-1].astype(np.uint8), (west, east, south, north)


def colors_at(mesh: Mesh, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The unlit colours `(N, 3)` at points given by a face and the weights of its last two corners."""
    corners = mesh.faces[faces]
    shares = np.column_stack([1 - weights.sum(axis=1), weights])
    colors, uv = (np.einsum("nc,nck->nk", shares, values[corners]) for values in (mesh.colors, mesh.uv))
    numbers = mesh.face_materials[faces]
    order = np.argsort(numbers, kind="stable")
    used, starts = np.unique(numbers[order], return_index=True)
    for number, chosen in zip(used, np.split(order, starts[1:]), strict=False):
        texture, (across, down) = mesh.materials[number].texture, mesh.materials[number].wrap
        if texture is not None:
            rows, columns = (
                _texel(uv[chosen, 1], len(texture), down),
                _texel(uv[chosen, 0], texture.shape[1], across),
            )
            colors[chosen] *= texture[rows, columns, :3] / 255
    return colors.clip(0, 255)


def _texel(coordinate: np.ndarray, size: int, wrap: Wrap) -> np.ndarray:
    if wrap != "clamp":
        coordinate = coordinate % 1 if wrap == "repeat" else 1 - np.abs(coordinate % 2 - 1)
    return (coordinate * size).clip(0, size - 1).astype(np.int64)
