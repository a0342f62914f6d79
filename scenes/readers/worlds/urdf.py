"""URDF, with every joint at zero."""

from pathlib import Path
from typing import Any

import numpy as np

from spinspace.errors import InputError

from ...mesh import Mesh
from ..graph import IDENTITY, Node, placement
from ..sources import Sources
from ..surfaces import GREY, WHITE, Surface, texture_file
from .markup import numbers, parse, rgba, roll_pitch_yaw
from .shapes import included, primitive, repainted

_PLAIN = Surface()


def read(path: Path, sources: Sources) -> Node:
    robot = parse(path, "robot")
    described = {m: _surface(m, path, sources) for m in robot.iter("material") if len(m)}
    named = {material.get("name"): surface for material, surface in described.items()}
    poses = _link_poses(robot)
    tag = "collision" if robot.find("link/visual") is None else "visual"
    children = []
    for link in robot.iterfind("link"):
        for visual in link.iterfind(f"{tag}[geometry]"):
            material = visual.find("material")
            surface = None if material is None else described.get(material) or named.get(material.get("name"))
            scale, node = _shape(visual.find("geometry/*"), surface, path, sources)
            children.append((poses[link.get("name")] @ _origin(visual) @ placement(scale=scale), node))
    return Node(children)


def _link_poses(robot: Any) -> dict[str, np.ndarray]:
    joints: dict[str, list[tuple[str, np.ndarray]]] = {}
    for joint in robot.iterfind("joint"):
        parent, child = (joint.find(tag).attrib["link"] for tag in ("parent", "child"))
        joints.setdefault(parent, []).append((child, _origin(joint)))
    links = {link.get("name") for link in robot.iterfind("link")} | joints.keys()
    waiting = list(links - {child for children in joints.values() for child, _ in children})
    poses = dict.fromkeys(waiting, IDENTITY)
    while waiting:
        for child, origin in joints.pop(parent := waiting.pop(), ()):
            poses[child] = poses[parent] @ origin
            waiting.append(child)
    if joints:
        raise InputError(f"its joints form a cycle through the link {next(iter(joints))!r}")
    return poses


def _origin(element: Any) -> np.ndarray:
    if (origin := element.find("origin")) is None:
        return IDENTITY
    return placement(
        numbers(origin.get("xyz"), (0, 0, 0)), roll_pitch_yaw(numbers(origin.get("rpy"), (0, 0, 0)))
    )


def _shape(shape: Any, surface: Surface | None, path: Path, sources: Sources) -> tuple[Any, Node | Mesh]:
    if shape.tag == "mesh":
        node = included(shape.attrib["filename"], path, sources)
        return numbers(shape.get("scale"), (1, 1, 1)), repainted(node, surface)
    across, length = 2 * numbers(shape.get("radius"), (0.5,))[0], numbers(shape.get("length"), (1,))[0]
    sizes = {
        "box": numbers(shape.get("size"), (1, 1, 1)),
        "cylinder": (across, across, length),
        "sphere": across,
    }
    if shape.tag not in sizes:
        sources.left_out[f"a {shape.tag} in {path.name}"] = None
        return 1.0, Node(())
    return sizes[shape.tag], primitive(shape.tag, surface or _PLAIN)


def _surface(material: Any, path: Path, sources: Sources) -> Surface:
    color = next((rgba(element.get("rgba")) for element in material.iterfind("color")), None)
    reference = next((element.get("filename") for element in material.iterfind("texture")), None)
    texture = texture_file(reference, path, sources) if reference else None
    if color is None:
        return Surface(GREY if texture is None else WHITE, texture)
    return Surface(color, texture, opacity=color[3] or 1.0)
