"""glTF 2 and GLB.

trimesh ignores texture transforms, samplers, second sets of texture coordinates and instancing, and
drops textures in silence, so this reader is our own. The tests compare it with trimesh.
"""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from spinspace.errors import InputError

from ...limits import check_parts, check_triangles
from ...mesh import Mesh
from ..graph import IDENTITY, Node, placement
from ..sources import Sources
from .document import Document, normalized
from .materials import Mapped, display, read_material

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_LIFT = 1e-4  # Of a mesh's size.
_DRACO = "KHR_draco_mesh_compression"


def read(path: Path, sources: Sources) -> Node:
    document = Document(path, sources)
    material = functools.cache(functools.partial(read_material, document))
    primitives = [p for mesh in document.json.get("meshes", ()) for p in mesh["primitives"]]
    check_parts(len(primitives))
    check_triangles(sum(_count_triangles(document, primitive) for primitive in primitives))

    @functools.cache
    def mesh(index: int) -> Node:
        primitives = document.item("meshes", index)["primitives"]
        return Node.of(
            m for p in primitives if _count_triangles(document, p) for m in _layers(document, p, material)
        )

    @functools.cache
    def node(index: int) -> tuple[np.ndarray, Node]:
        item = document.item("nodes", index)
        children = [node(child) for child in item.get("children", ())]
        if "mesh" in item:
            children.append((_instances(document, item), mesh(item["mesh"])))
        matrix = np.array(item["matrix"], float).reshape(4, 4).T if "matrix" in item else _matrix(item)
        return matrix, Node(children, item.get("name", ""))

    if document.json.get("scenes"):
        roots = document.item("scenes", document.json.get("scene", 0)).get("nodes", ())
    elif nodes := document.json.get("nodes"):
        roots = sorted(
            set(range(len(nodes))) - {child for item in nodes for child in item.get("children", ())}
        )
    else:
        return Node.of(map(mesh, range(len(document.json.get("meshes", ())))))
    return Node(map(node, roots))


def _matrix(fields: dict[str, Any]) -> np.ndarray:
    rotation = (
        Rotation.from_quat(fields["rotation"]).as_matrix() if "rotation" in fields else IDENTITY[:3, :3]
    )
    return placement(fields.get("translation", 0.0), rotation, fields.get("scale", 1.0))


def _instances(document: Document, node: dict[str, Any]) -> np.ndarray:
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    for index in attributes.values():
        check_parts(document.item("accessors", index)["count"])
    return _matrix({name.lower(): document.accessor(index) for name, index in attributes.items()})


def _count_triangles(document: Document, primitive: dict[str, Any]) -> int:
    mode = primitive.get("mode", _TRIANGLES)
    if mode < _TRIANGLES or "POSITION" not in primitive["attributes"]:
        return 0
    count = document.item("accessors", primitive.get("indices", primitive["attributes"]["POSITION"]))["count"]
    return max(count // 3 if mode == _TRIANGLES else count - 2, 0)


def _layers(document: Document, primitive: dict[str, Any], material: Any) -> list[Mesh]:
    attributes = primitive["attributes"]
    mapped = material(primitive.get("material"), "COLOR_0" in attributes, "NORMAL" in attributes)
    mesh = _primitive(document, primitive, mapped)
    if mapped.overlay is None:
        return [mesh]
    over = _primitive(document, primitive, mapped.overlay)
    corners, normals = over.vertices[over.faces], np.zeros(over.vertices.shape)
    np.add.at(
        normals, over.faces, np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None]
    )
    lift = (
        _LIFT
        * np.ptp(over.vertices)
        * np.nan_to_num(normals / np.linalg.norm(normals, axis=1, keepdims=True))
    )
    return [mesh, replace(over, vertices=over.vertices + lift)]


def _primitive(document: Document, primitive: dict[str, Any], mapped: Mapped) -> Mesh:
    attributes = primitive["attributes"]
    surface, coordinates, transform, _ = mapped
    names = ("POSITION", f"TEXCOORD_{coordinates}", "COLOR_0")
    if _DRACO in primitive.get("extensions", {}):
        faces, (positions, uv, colors) = _decode_draco(document, primitive, names)
    else:
        positions = document.accessor(attributes[names[0]])
        uv, colors = (document.accessor(attributes[n]) if n in attributes else None for n in names[1:])
        indices = (
            document.accessor(primitive["indices"])[:, 0]
            if "indices" in primitive
            else np.arange(len(positions))
        )
        faces = _faces(indices, primitive.get("mode", _TRIANGLES))
    if uv is not None:
        uv = uv @ transform[:, :2].T + transform[:, 2]
    return surface.cover(positions, faces, uv, None if colors is None else display(colors))


def _faces(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    first = indices[:-2] if mode == _STRIP else np.full(len(indices) - 2, indices[0])
    faces = np.stack([first, indices[1:-1], indices[2:]], axis=1)
    if mode == _STRIP:
        faces[1::2] = faces[1::2, ::-1]
    return faces


def _decode_draco(
    document: Document, primitive: dict[str, Any], names: tuple[str, ...]
) -> tuple[np.ndarray, list[Any]]:
    import DracoPy

    packed = primitive["extensions"][_DRACO]
    data = document.view(packed["bufferView"]).tobytes()
    try:
        decoded = DracoPy.decode(data)
    except Exception as error:  # DracoPy's errors share no base.
        raise InputError("the glTF file is damaged: its Draco geometry cannot be decoded") from error
    return np.asarray(decoded.faces).reshape(-1, 3), [
        normalized(
            decoded.get_attribute_by_unique_id(packed["attributes"][name])["data"],
            document.item("accessors", primitive["attributes"][name]),
        )
        if name in packed["attributes"]
        else None
        for name in names
    ]
