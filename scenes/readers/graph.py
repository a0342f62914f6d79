"""Meshes placed by nested transforms. Sizes are known, and checked, before anything is copied."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from spinspace.errors import InputError

from ..limits import check_parts, check_triangles
from ..mesh import Mesh

IDENTITY = np.eye(4)


class Node:
    """Children, each with the 4 x 4 matrix that places it, or a stack `(n, 4, 4)` for n copies."""

    def __init__(self, children: Iterable[tuple[np.ndarray, "Node | Mesh"]], name: str = "") -> None:
        self.name = name
        self.children: list[tuple[np.ndarray, Node | Mesh]] = []
        self.triangles, self.parts = 0, 0
        for matrices, child in children:
            triangles, parts = (
                (child.triangles, child.parts) if isinstance(child, Node) else (len(child.faces), 1)
            )
            if copies := matrices.size // 16 if triangles else 0:
                self.children.append((matrices.reshape(-1, 4, 4), child))
                self.triangles += copies * triangles
                self.parts += copies * parts
                check_triangles(self.triangles)
                check_parts(self.parts)

    @classmethod
    def of(cls, children: Iterable["Node | Mesh"], name: str = "") -> "Node":
        return cls(((IDENTITY, child) for child in children), name)

    def changed(self, change: Callable[[Mesh], Mesh]) -> "Node":
        """The same arrangement of changed meshes."""
        return Node((matrices, change(mesh)) for mesh, matrices in self._placed().items())

    def only(self, name: str) -> "Node":
        """Just the nodes of this name, where they stand."""
        if self.name == name:
            return self
        return Node(
            (matrices, child.only(name)) for matrices, child in self.children if isinstance(child, Node)
        )

    def flatten(self, numbered: bool = False) -> Mesh:
        """One mesh with every copy in its place. If `numbered`, each of its `items` is a part, from 1."""
        if not self.triangles:
            raise InputError(
                "it has no triangles: it is cut off, or is a point cloud that must be meshed first"
            )
        with np.errstate(all="ignore"):
            pieces = [
                replace(piece, face_parts=np.full(len(piece.faces), number, np.int32)) if numbered else piece
                for number, item in enumerate(self.items() if numbered else [self], 1)
                for piece in itertools.starmap(_copies, item._placed().items())
            ]
            mesh = Mesh.join(pieces)
        if not np.abs(mesh.vertices).max() < 1e15:
            raise InputError("it has non-finite vertices (NaN, infinite or absurdly large)")
        return mesh

    def items(self) -> list["Node"]:
        """The things in a world, each in its place: the children of the first node that has several."""
        outer, node = IDENTITY[None], self
        while (
            len(node.children) == 1
            and len(node.children[0][0]) == 1
            and isinstance(node.children[0][1], Node)
        ):
            outer, node = outer @ node.children[0][0], node.children[0][1]
        return [Node([(outer @ matrices, child)]) for matrices, child in node.children]

    def _placed(self) -> dict[Mesh, np.ndarray]:
        placed: dict[Mesh, list[np.ndarray]] = {}
        waiting: list[tuple[np.ndarray, Node | Mesh]] = [(IDENTITY[None], self)]
        while waiting:
            outer, node = waiting.pop()
            if isinstance(node, Mesh):
                placed.setdefault(node, []).append(outer)
            else:
                waiting += [
                    ((outer[:, None] @ m).reshape(-1, 4, 4), child) for m, child in node.children[::-1]
                ]
        return {mesh: np.concatenate(matrices) for mesh, matrices in placed.items()}


def _copies(mesh: Mesh, matrices: np.ndarray) -> Mesh:
    count = len(matrices)
    if count == 1 and (matrices[0] == IDENTITY).all():
        return replace(mesh, vertices=mesh.vertices.astype(np.float32, copy=False))
    vertices = mesh.vertices @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]
    # A mirrored copy keeps its front side, which decides between faces that stand back to back.
    faces = np.where(np.linalg.det(matrices[:, :3, :3])[:, None, None] < 0, mesh.faces[:, ::-1], mesh.faces)
    faces += len(mesh.vertices) * np.arange(count, dtype=np.int32)[:, None, None]
    return Mesh(
        vertices.reshape(-1, 3).astype(np.float32),
        faces.reshape(-1, 3),
        np.tile(mesh.uv, (count, 1)),
        np.tile(mesh.colors, (count, 1)),
        np.tile(mesh.face_materials, count),
        np.tile(mesh.face_parts, count),
        mesh.materials,
    )


def placement(
    translation: object = 0.0, rotation: np.ndarray = IDENTITY[:3, :3], scale: object = 1.0
) -> np.ndarray:
    """The matrix, or stack of them, that scales, then turns by a 3 x 3 matrix, then moves."""
    linear = rotation * np.atleast_1d(np.asarray(scale, float))[..., None, :]
    shift = np.asarray(translation, float)
    matrix = np.zeros((*np.broadcast_shapes(linear.shape[:-2], shift.shape[:-1]), 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = linear, shift, 1
    return matrix
