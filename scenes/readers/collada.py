"""COLLADA through pycollada, in metres. `up_axis` is reported and not applied, as in Gazebo."""

import functools
import io
import re
from pathlib import Path
from typing import Any

import collada
import numpy as np
from collada.common import DaeBrokenRefError, DaeError, DaeUnsupportedError

from spinspace.errors import InputError

from ..limits import check_triangles
from ..mesh import Mesh
from .graph import IDENTITY, Node, placement
from .polygons import cut_by_ears, triangulate, weld
from .sources import Sources
from .surfaces import GREY, WHITE, Surface, decode_texture, from_bottom, texture_file

_COUNT = re.compile(rb"<(?:triangles|polylist|polygons)\s[^>]{0,400}?count=.(\d+)")


def read(path: Path, sources: Sources) -> Node:
    document = _parse(path)
    for error in document.errors:
        if "animation" not in str(error).lower():
            sources.left_out[f"part of {path.name} ({error.msg})"] = None
    if sources.in_main_file:
        sources.up = (document.assetInfo.upaxis or "Y")[0].lower()

    @functools.cache
    def surface(material: Any, has_colors: bool) -> Surface:
        return _surface(material and material.effect, has_colors, path, sources)

    @functools.cache
    def mesh(primitive: Any, material: Any, uv_set: int) -> Mesh:
        return _mesh(primitive, surface(material, bool(primitive.sources.get("COLOR"))), uv_set)

    @functools.cache
    def node(item: Any) -> tuple[np.ndarray, Node]:
        if isinstance(item, collada.scene.NodeNode):
            return node(item.node)
        if isinstance(item, collada.scene.Node):
            return item.matrix.astype(float), Node(map(node, item.children), item.name or "")
        geometry = getattr(getattr(item, "controller", item), "geometry", None)
        bound = {use.symbol: use for use in getattr(item, "materials", ())}
        return IDENTITY, Node.of(
            mesh(primitive, *_binding(primitive, bound.get(primitive.material)))
            for primitive in (geometry.primitives if geometry else ())
            if not isinstance(primitive, collada.lineset.LineSet) and primitive.sources.get("VERTEX")
        )

    scene = document.scene or (document.scenes[0] if document.scenes else None)
    whole = Node(map(node, scene.nodes if scene else ()))
    return Node([(placement(scale=document.assetInfo.unitmeter or 1.0), whole)])


def _parse(path: Path) -> Any:
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 22), b"")
        check_triangles(sum(int(count) for block in blocks for count in _COUNT.findall(block)))
    data = path.read_bytes().lstrip()
    if b"<!ENTITY" in data:
        raise InputError("it defines XML entities, which are not read")
    if not re.search(rb"</(\w+:)?COLLADA\s*>", data[-4096:]):
        raise InputError("the COLLADA file is cut off or damaged: it has no closing tag")
    try:
        document = collada.Collada(io.BytesIO(data), ignore=[DaeUnsupportedError, DaeBrokenRefError])
        # pycollada drops a shape along with its broken material, so read again without that binding.
        uses = document.xmlnode.iter(document.tag("instance_material")) if document.errors else ()
        if broken := [use for use in uses if use.get("target", "#")[1:] not in document.materials]:
            for use in broken:
                use.getparent().remove(use)
            document.xmlnode.write(mended := io.BytesIO())
            errors = document.errors
            document = collada.Collada(
                io.BytesIO(mended.getvalue()), ignore=[DaeUnsupportedError, DaeBrokenRefError]
            )
            document.errors = errors
    except (DaeError, SyntaxError) as error:
        raise ValueError(str(error)) from error
    return document


def _binding(primitive: Any, use: Any) -> tuple[Any, int]:
    """The material bound to a primitive, and which of its sets of texture coordinates that uses."""
    if use is None:
        return None, 0
    channel = getattr(use.target.effect.diffuse, "texcoord", None)
    wanted = {number for semantic, _, number in use.inputs if semantic == channel}
    sets = [entry[3] for entry in primitive.sources.get("TEXCOORD", ())]
    return use.target, next((place for place, number in enumerate(sets) if number in wanted), 0)


def _mesh(primitive: Any, surface: Surface, uv_set: int) -> Mesh:
    inputs = {
        name: entries[uv_set if name == "TEXCOORD" else 0]
        for name, entries in primitive.sources.items()
        if entries
    }
    inputs = {name: inputs[name] for name in ("VERTEX", "TEXCOORD", "COLOR") if name in inputs}
    offset, positions = inputs["VERTEX"][0], inputs["VERTEX"][4].data
    if re.search("[nN]", inputs["VERTEX"][4].xmlnode.findtext("{*}float_array") or ""):
        raise InputError("it has non-finite vertices (NaN or infinite)")  # pycollada would make them zero.
    corners = primitive.index.reshape(-1, primitive.nindices)
    if hasattr(primitive, "vcounts"):
        corners = corners[
            triangulate(positions, corners[:, offset], np.asarray(primitive.vcounts))[0].ravel()
        ]
    for holed in primitive.xmlnode.iterfind("{*}ph"):  # pycollada skips polygons with holes.
        rings = [
            np.array(ring.text.split(), int).reshape(-1, primitive.nindices)
            for ring in holed.iterfind("{*}*")
        ]
        ears = cut_by_ears([positions[ring[:, offset]] for ring in rings])
        corners = np.concatenate([corners, np.concatenate(rings)[ears.ravel()]])
    if corners.min(initial=0) < 0:
        raise ValueError("an index is negative")
    kept, faces = weld(*(corners[:, entry[0]] for entry in inputs.values()))
    values = {name: entry[4].data[corners[kept, entry[0]]] for name, entry in inputs.items()}
    uv = from_bottom(values["TEXCOORD"]) if "TEXCOORD" in values else None
    colors = values.get("COLOR") if surface.texture is None else None
    return surface.cover(values["VERTEX"], faces.reshape(-1, 3), uv, colors)


def _surface(effect: Any, has_colors: bool, path: Path, sources: Sources) -> Surface:
    if effect is None:
        return Surface(WHITE if has_colors else GREY, lit=not has_colors)

    def paint(value: Any, lost: Any) -> tuple[Any, np.ndarray | None]:
        if not isinstance(value, collada.material.Map):
            return value if isinstance(value, tuple) else lost, None
        image = value.sampler.surface.image
        if (digits := image.xmlnode.findtext("{*}data")) is not None:
            texture = decode_texture(bytes.fromhex(digits), (path, image.id), image.id, sources)
        else:
            texture = texture_file(image.path or image.id, path, sources)
        return lost if texture is None else WHITE, texture

    glow, glow_texture = paint(effect.emission, (0, 0, 0))
    is_constant = effect.shadingtype == "constant"
    color, texture = paint(effect.diffuse, (0, 0, 0) if is_constant and any(glow[:3]) else GREY)
    opacity = 1.0
    if isinstance(effect.transparent, tuple) and isinstance(effect.transparency, float):
        if effect.opaque_mode == collada.material.OPAQUE_MODE.RGB_ZERO:
            opacity = 1 - float(np.mean(effect.transparent[:3])) * effect.transparency
        else:
            opacity = effect.transparent[3] * effect.transparency
    return Surface(
        WHITE if has_colors and texture is None else color,
        texture,
        glow,
        glow_texture,
        opacity=opacity if opacity > 0 else 1.0,  # Nobody models the invisible: some exporters invert it.
        cutoff=0.5 if isinstance(effect.transparent, collada.material.Map) else None,
        lit=not is_constant,
    )
