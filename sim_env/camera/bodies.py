"""Rigid things that move through a scene."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from scenes.mesh import Material, Mesh
from spinspace.errors import InputError

from .frame import Label

if TYPE_CHECKING:
    from .render.model import Layer, Part

# Meshes and textures are packed once, however often the set of bodies around them changes.
_packed: "WeakKeyDictionary[Mesh, dict[Label, Part]]" = WeakKeyDictionary()
_chains: WeakKeyDictionary[Material, list[np.ndarray]] = WeakKeyDictionary()


def _chain(material: Material) -> list[np.ndarray]:
    from .render.textures import mipmap_chain

    if material not in _chains:
        _chains[material] = mipmap_chain(material)
    return _chains[material]


def resting_poses(count: int) -> np.ndarray:
    return np.tile((0.0, 0, 0, 0, 0, 0, 1), (count, 1))


class Bodies:
    """Rigid parts, each a mesh in its own frame with one label.

    `poses` is `(parts, 7)`, `x y z qx qy qz qw` in the scene's frame. Its owner overwrites it between frames.
    """

    def __init__(self, meshes: Sequence[Mesh], labels: Sequence[Label]) -> None:
        self.meshes, self.labels = tuple(meshes), tuple(map(Label, labels))
        if len(self.meshes) != len(self.labels):
            raise InputError(f"{len(self.meshes)} meshes need as many labels, not {len(self.labels)}")
        if not all(len(mesh.faces) for mesh in self.meshes):
            raise InputError("a body's mesh has no triangles")
        self._poses = resting_poses(len(self.meshes))

    @property
    def poses(self) -> np.ndarray:
        return self._poses

    @poses.setter
    def poses(self, poses: np.ndarray) -> None:
        self._poses[:] = poses

    @cached_property
    def layer(self) -> "Layer":
        from .render.model import empty_layer, join_parts, make_layer, pack_part

        parts = []
        for mesh, label in zip(self.meshes, self.labels, strict=True):
            known = _packed.setdefault(mesh, {})
            if label not in known:
                known[label] = pack_part(mesh, label)
            parts.append(known[label])
        return make_layer(join_parts(parts, _chain), self._poses) if parts else empty_layer()
