"""The shapes of SDF and URDF: primitives, with texture coordinates as in Gazebo, and mesh files."""

import functools
from dataclasses import replace
from pathlib import Path

import numpy as np
from trimesh import creation

from spinspace.errors import InputError

from ...mesh import Mesh
from .. import FORMATS, read_node
from ..graph import Node
from ..polygons import cut_by_ears
from ..sources import Sources, short_name
from ..surfaces import Surface

_SECTIONS = 32
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_HALVES = np.array([[0, 1, 2], [0, 2, 3]])


@functools.lru_cache(256)
def primitive(kind: str, surface: Surface) -> Mesh:
    """A plane, box, cylinder, cone or sphere that is 1 across and centred on the origin."""
    if kind == "plane":
        return surface.cover(np.pad(_SQUARE, ((0, 0), (0, 1))), _HALVES, _SQUARE * (1, -1) + 0.5)
    if kind == "box":
        x, y, z = np.eye(3)
        sides = [(x, z), (y, z), (-x, z), (-y, z), (x, y), (x, -y)]  # Each side's right and up, from outside.
        vertices = np.concatenate([_SQUARE @ (right, up) + np.cross(right, up) / 2 for right, up in sides])
        faces = np.concatenate([_HALVES + 4 * side for side in range(6)])
        return surface.cover(vertices, faces, np.tile(_SQUARE * (1, -1) + 0.5, (6, 1)))
    if kind == "sphere":
        shape = creation.uv_sphere(0.5, count=(_SECTIONS // 2, _SECTIONS // 2))
    else:
        shape = getattr(creation, kind)(radius=0.5, height=1, sections=_SECTIONS)
    corners = shape.triangles - shape.bounds.mean(axis=0)
    # Azimuths are taken about each triangle's own, so that none spans the seam.
    plan = corners[..., 0] + 1j * corners[..., 1]
    middle = plan.mean(axis=1, keepdims=True)
    azimuth = np.angle(middle) + np.angle(np.where(abs(plan) > 1e-9, plan, middle) / middle)
    uv = np.stack([azimuth / (2 * np.pi), 0.5 - corners[..., 2]], axis=-1)
    return surface.cover(
        corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3), uv.reshape(-1, 2)
    )


def prism(outline: np.ndarray, height: float, surface: Surface) -> Mesh:
    """An outline in the plane z = 0, raised to `height`."""
    count, bottom = len(outline), np.pad(outline, ((0, 0), (0, 1)))
    cap, here = cut_by_ears([bottom]), np.arange(count)
    quads = np.stack([here, np.roll(here, -1), np.roll(here, -1) + count, here + count], axis=1)
    faces = np.concatenate([cap[:, ::-1], cap + count, quads[:, _HALVES].reshape(-1, 3)])
    return surface.cover(np.concatenate([bottom, bottom + np.array([0, 0, height])]), faces)


def included(reference: str, referrer: Path, sources: Sources) -> Node:
    """The contents of the file that `reference` names; nothing, and a record of it, if that cannot be had."""
    path = sources.find(reference, referrer)
    if path is None or path.suffix.lower() not in FORMATS:
        sources.left_out[f"{reference} ({why_absent(reference) if path is None else 'unknown format'})"] = (
            None
        )
        return Node(())
    try:
        return read_node(path, sources)
    except InputError as error:
        if str(error).startswith("in "):  # The innermost file is the one to look at.
            raise
        raise InputError(f"in {short_name(path)}: {error}") from error


def why_absent(reference: str) -> str:
    return "URLs are never fetched" if reference.startswith("http") else "not found"


def repainted(node: Node, surface: Surface | None) -> Node:
    """A mesh file under a visual's material. A plain colour leaves the file's own textures alone."""
    if surface is None:
        return node

    def repaint(mesh: Mesh) -> Mesh:
        if surface.texture is None and mesh.materials[0].texture is not None:
            return mesh
        painted = surface.cover(mesh.vertices, mesh.faces, mesh.uv if mesh.uv.any() else None)
        return replace(painted, face_parts=mesh.face_parts)

    return node.changed(repaint)
