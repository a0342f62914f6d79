"""Textures that were put on a link with `changeVisualShape`.

PyBullet reports neither such a texture nor its file. So each new link is photographed with PyBullet's own
camera, and if the pictures hold colours that its shapes do not explain, they become its textures.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from scenes.mesh import Material, Mesh
from spinspace.errors import InputError

from ..bullet import Client
from ..camera.reference.world import take_picture
from .shapes import Shape

_PROBE_SIDE = 24
# A cube that holds the unit cube, and whose z is that one's diagonal.
_DIAGONAL = np.array(((1, -1, 0), (1, 1, -2), (1, 1, 1))).T * np.sqrt((3 / 2, 1 / 2, 1))
_TEXEL_M, _SIDES = 0.005, (64, 1024)
# The camera stands this many of the box's sides away, so that its picture is all but orthographic.
_DISTANCE = 200.0
_MARGIN_M = 0.002
_COLOUR_STEP = 8
_UNEXPLAINED_SHARE = 0.05


class Link(NamedTuple):
    """A link in a world: its number in PyBullet's segmentation image, and its frame as a 4 x 4 matrix."""

    client: Client
    owner: int
    to_world: np.ndarray


def repainted(link: Link, mesh: Mesh, shapes: list[Shape]) -> Mesh:
    """The link's mesh, with the texture that PyBullet shows on it. Call it while the client is unlit."""
    if all(shape.file.lower().endswith(b".stl") for shape in shapes):  # These cannot carry a texture.
        return mesh
    seen = _probe(link, mesh)
    if not len(seen) or _unexplained(seen, mesh, shapes) < _UNEXPLAINED_SHARE:
        return mesh
    if (tile := _repeated_tile(mesh)) is not None and (texture := _texture(link, tile)) is not None:
        materials = (Material(texture),) * len(mesh.materials)
        return replace(mesh, colors=np.full_like(mesh.colors, 255), materials=materials)
    painted = []
    for faces, box in _sides(mesh):
        texture = _texture(link, box)
        corners = mesh.vertices[mesh.faces[faces].ravel()]
        x, y, _ = np.linalg.solve(box[:3, :3], (corners - box[:3, 3]).T)
        zeros = np.zeros(len(faces), np.int32)
        painted.append(
            Mesh(
                corners,
                np.arange(len(corners), dtype=np.int32).reshape(-1, 3),
                np.column_stack((x + 0.5, 0.5 - y)).astype(np.float32),
                np.full(corners.shape, seen.mean(axis=0) if texture is None else 255, np.uint8),
                zeros,
                zeros,
                (Material(texture, ("clamp", "clamp")),),
            )
        )
    return Mesh.join(painted)


def require_in_place(link: Link, shape: Shape) -> None:
    """Refuse an MJCF capsule given by `fromto`, which PyBullet reports as upright on its link's origin."""
    if shape.kind == link.client.GEOM_CAPSULE and not any(shape.position + shape.orientation[:3]):
        length, radius, _ = shape.size
        box = np.eye(4)
        box[:3, :3] = (radius / 2, 0, 0), (0, 0, -2.2 * radius), (0, length + radius, 0)
        if (_photograph(link, box, (3, _PROBE_SIDE))[1] < 0).mean() > 0.1:
            raise InputError("PyBullet does not give back where a capsule made with `fromto` lies")


def _probe(link: Link, mesh: Mesh) -> np.ndarray:
    """Colours of the link from one corner, or else the opposite one: each picture draws the whole world."""
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    for signs in ((1, 1, 1), (-1, 1, -1)):
        box = np.eye(4)
        box[:3] = np.column_stack(
            ((high - low + 2 * _MARGIN_M)[:, None] * _DIAGONAL * signs, (low + high) / 2)
        )
        rgb, owners = _photograph(link, box, (_PROBE_SIDE, _PROBE_SIDE))
        if (owners == link.owner).sum() >= _PROBE_SIDE:
            break
    return rgb[owners == link.owner]


def _normals(mesh: Mesh) -> np.ndarray:
    a, b, c = mesh.vertices[mesh.faces.T].astype(np.float64)
    return np.cross(b - a, c - a)


def _sides(mesh: Mesh) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The faces that look each of six ways, and the matrix of a unit cube around them whose z is that way."""
    ways = (_normals(mesh) @ np.hstack((np.eye(3), -np.eye(3)))).argmax(axis=1)
    for way in np.unique(ways):
        faces = np.flatnonzero(ways == way)
        corners = mesh.vertices[mesh.faces[faces]].reshape(-1, 3)
        box, axes = np.eye(4), np.roll(np.eye(3), -1 - way, axis=1) * ((1, 1, 1) if way < 3 else (-1, 1, -1))
        box[:3, :3] = (np.ptp(corners, axis=0) + 2 * _MARGIN_M)[:, None] * axes
        box[:3, 3] = (corners.min(axis=0) + corners.max(axis=0)) / 2
        yield faces, box


def _repeated_tile(mesh: Mesh) -> np.ndarray | None:
    """The box around one whole repeat of the texture, if the largest face holds many, as a ground does."""
    normals = _normals(mesh)
    largest = np.linalg.norm(normals, axis=1).argmax()
    corners, uv = (values[mesh.faces[largest]].astype(np.float64) for values in (mesh.vertices, mesh.uv))
    if abs(np.linalg.det(uv[1:] - uv[0])) < 36:
        return None
    steps = np.linalg.solve(uv[1:] - uv[0], corners[1:] - corners[0])
    normal = np.cross(steps[0], -steps[1])
    if normal @ normals[largest] < 0:
        return None
    box = np.eye(4)
    box[:3, :3] = np.column_stack((steps[0], -steps[1], 2 * _MARGIN_M * normal / np.linalg.norm(normal)))
    box[:3, 3] = corners[0] + (np.floor(uv.mean(axis=0)) + 0.5 - uv[0]) @ steps
    return box


def _photograph(link: Link, box: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The colours inside a box, seen down its z, and the links that they belong to."""
    view = np.linalg.inv(link.to_world @ box)
    view[2, 3] -= _DISTANCE
    bounds = np.array(((-0.5, -0.5), (0.5, 0.5))) / _DISTANCE
    picture = take_picture(link.client, view, bounds, size, (_DISTANCE - 0.5, _DISTANCE + 0.5))
    return picture.rgb, picture.owners


def _texture(link: Link, box: np.ndarray) -> np.ndarray | None:
    width, height = np.clip(np.linalg.norm(box[:3, :2], axis=0) / _TEXEL_M, *_SIDES).astype(int).tolist()
    rgb, owners = _photograph(link, box, (width, height))
    ours = owners == link.owner
    if not ours.any():
        return None
    return rgb[tuple(ndimage.distance_transform_edt(~ours, return_distances=False, return_indices=True))]


def _unexplained(seen: np.ndarray, mesh: Mesh, shapes: list[Shape]) -> float:
    """The share of colours that are neither a shape's own, nor that times a texel of the mesh."""
    known = np.zeros((256 // _COLOUR_STEP,) * 3, bool)
    textures = [np.full((1, 1, 3), 255), *(m.texture for m in mesh.materials if m.texture is not None)]
    for tint in {shape.rgba[:3] for shape in shapes}:
        for texture in textures:
            step = 1 + len(texture) // 512
            texels = texture[::step, ::step, :3].reshape(-1, 3) * np.clip(tint, 0, 1)
            known[tuple((texels.T / _COLOUR_STEP).astype(int))] = True
    known = ndimage.maximum_filter(known, 3)
    return 1 - float(known[tuple(seen.T // _COLOUR_STEP)].mean())
