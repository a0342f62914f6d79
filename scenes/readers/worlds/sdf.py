"""Gazebo's SDF: worlds and models, with their includes, frames and primitives."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from scipy.spatial.transform import Rotation

from spinspace.errors import InputError

from ...mesh import Mesh
from .. import FORMATS
from ..graph import IDENTITY, Node, placement
from ..sources import Sources
from ..surfaces import Surface
from .markup import numbers, parse, roll_pitch_yaw
from .materials import read_surface
from .shapes import included, primitive, prism, repainted, why_absent

_GROUND = re.compile(r"(ground|asphalt|grass)([ _]|%20)?plane", re.IGNORECASE)
_PLAIN = Surface()


def read(path: Path, sources: Sources) -> Node:
    root = parse(path, "sdf", "gazebo")
    world = root.find("world")
    return _Reader(path, sources).contents(root if world is None else world)


def model_file(uri: str, referrer: Path, sources: Sources) -> str | None:
    """The reference to the file of the model that `uri` names, which is mostly a folder."""
    uri = uri.rstrip("/")
    if Path(uri).suffix.lower() in FORMATS:
        return uri if sources.find(uri, referrer) else None
    names = ["model.sdf"]
    if config := sources.find(f"{uri}/model.config", referrer):
        listed = re.findall(r"<sdf([^>]*)>\s*([^<]*?)\s*<", config.read_text(errors="replace"))
        listed.sort(
            key=lambda entry: [int(number) for number in re.findall(r"\d{1,9}", entry[0])], reverse=True
        )
        names = [name for _, name in listed] + names
    return next((f"{uri}/{name}" for name in names if sources.find(f"{uri}/{name}", referrer)), None)


class _Reader:
    def __init__(self, path: Path, sources: Sources) -> None:
        self.path, self.sources = path, sources
        self._model_file = functools.cache(lambda uri: model_file(uri, path, sources))
        self._surfaces: dict[tuple[bytes, str | None], Surface | None] = {}

    def contents(self, parent: Any) -> Node:
        """What a world or model holds, in its own frame."""
        return Node(self._children(parent), parent.get("name", ""))

    def _children(self, parent: Any) -> Iterator[tuple[np.ndarray, Node]]:
        pose_of = _frames(parent)
        # A world saved from Gazebo has its models where they were inserted, and their places in <state>.
        saved = {model.get("name"): model for model in parent.iterfind("state/model[pose]")}
        for child in parent:
            name = child.get("name") or child.findtext("name")
            if child.tag == "link":
                yield (
                    pose_of(child),
                    Node(self._visual(v, pose_of(v, child)) for v in child.iterfind("visual")),
                )
            elif child.tag == "model":
                state = saved.get(name)
                scale = placement(
                    scale=numbers(None if state is None else state.findtext("scale"), (1, 1, 1))
                )
                yield (pose_of(child) if state is None else _pose(state) @ scale), self.contents(child)
            elif child.tag == "include":
                pose = _pose(saved[name]) if name in saved else pose_of(child)
                yield pose, self._include(child, name in saved or child.find("pose") is not None, pose)
            elif child.tag == "population":
                self.sources.left_out[f"the population {name}"] = None

    def _include(self, include: Any, is_placed: bool, pose: np.ndarray) -> Node:
        uri = (include.findtext("uri") or "").strip()
        if (reference := self._model_file(uri)) is None:
            is_ground = bool(_GROUND.search(uri))
            if is_ground:
                self.sources.ground = float(pose[2, 3])
            if is_ground or uri.lower().rstrip("/").endswith("/sun"):
                self.sources.notes[f"left out the include {uri} ({why_absent(uri)})"] = None
            else:
                self.sources.left_out[f"{uri} ({why_absent(uri)})"] = None
            return Node(())
        node = included(reference, self.path, self.sources)
        # The pose of an include replaces the pose that the model gives itself.
        if is_placed and Path(reference).suffix.lower() == ".sdf":
            return Node.of(child for _, child in node.children)
        return node

    def _visual(self, visual: Any, pose: np.ndarray) -> tuple[np.ndarray, Node | Mesh]:
        shape = visual.find("geometry/*")
        if shape is None or shape.tag == "empty":
            return pose, Node(())
        material = visual.find("material")
        key = b"" if material is None else etree.tostring(material), visual.findtext("transparency")
        if key not in self._surfaces:
            self._surfaces[key] = read_surface(visual, self.path, self.sources)
        matrix, node = self._shape(shape, self._surfaces[key])
        return pose @ matrix, node

    def _shape(self, shape: Any, surface: Surface | None) -> tuple[np.ndarray, Node | Mesh]:
        def value(tag: str, *default: float) -> np.ndarray:
            return numbers(shape.findtext(tag), default)

        if shape.tag == "mesh":
            return placement(scale=value("scale", 1, 1, 1)), repainted(self._mesh(shape), surface)
        surface = surface or _PLAIN
        across, length = 2 * value("radius", 0.5)[0], value("length", 1)[0]
        match shape.tag:
            case "box":
                return placement(scale=value("size", 1, 1, 1)), primitive("box", surface)
            case "cylinder" | "cone":
                return placement(scale=(across, across, length)), primitive(shape.tag, surface)
            case "sphere":
                return placement(scale=across), primitive("sphere", surface)
            case "ellipsoid":
                return placement(scale=2 * value("radii", 1, 1, 1)), primitive("sphere", surface)
            case "capsule":
                ends = placement([(0, 0, -length / 2), (0, 0, length / 2)], scale=across)
                middle = placement(scale=(across, across, length))
                return IDENTITY, Node(
                    [(ends, primitive("sphere", surface)), (middle, primitive("cylinder", surface))]
                )
            case "plane":
                turn = Rotation.align_vectors(value("normal", 0, 0, 1), (0, 0, 1))[0].as_matrix()
                return placement(0.0, turn, (*value("size", 1, 1), 1)), primitive("plane", surface)
            case "polyline":
                outline = np.array([numbers(point.text, (0, 0)) for point in shape.iterfind("point")])
                return IDENTITY, prism(outline, value("height", 1)[0], surface)
        self.sources.left_out[f"a {shape.tag} in {self.path.name}"] = None
        return IDENTITY, Node(())

    def _mesh(self, shape: Any) -> Node:
        node = included((shape.findtext("uri") or "").strip(), self.path, self.sources)
        if not (name := (shape.findtext("submesh/name") or "").strip()) or not node.triangles:
            return node
        if not (node := node.only(name)).triangles:
            self.sources.left_out[f"the submesh {name} (not found)"] = None
        elif (shape.findtext("submesh/center") or "").strip() in ("1", "true"):
            points = node.flatten().vertices
            return Node([(placement(-(points.min(axis=0) + points.max(axis=0)) / 2), node)])
        return node


def _frames(parent: Any) -> Callable[..., np.ndarray]:
    """A function that gives an element's pose in `parent`, or in the link that it stands in."""
    named = {child.get("name") or child.findtext("name"): child for child in parent if child.tag != "state"}

    @functools.cache
    def in_parent(element: Any) -> np.ndarray:
        base = _relative_to(element) or (element.findtext("child") if element.tag == "joint" else None)
        return frame(base or element.get("attached_to")) @ _pose(element)

    def frame(name: str | None) -> np.ndarray:
        if not name or (name := name.strip().split("::")[0]) in ("world", "__model__", parent.get("name")):
            return in_parent(named[name]) if name and name in named else IDENTITY
        if name not in named:
            raise InputError(f"a pose is relative to the frame {name!r}, which does not exist")
        return in_parent(named[name])

    def pose_of(element: Any, link: Any = None) -> np.ndarray:
        if link is None:
            return in_parent(element)
        return (
            np.linalg.inv(in_parent(link)) @ in_parent(element) if _relative_to(element) else _pose(element)
        )

    return pose_of


def _relative_to(element: Any) -> str | None:
    pose = element.find("pose")
    return None if pose is None else pose.get("relative_to")


def _pose(element: Any) -> np.ndarray:
    if (pose := element.find("pose")) is None:
        return IDENTITY
    if pose.get("rotation_format") == "quat_xyzw":
        values = numbers(pose.text, (0, 0, 0, 0, 0, 0, 1))
        return placement(values[:3], Rotation.from_quat(values[3:]).as_matrix())
    values = numbers(pose.text, (0,) * 6)
    angles = np.radians(values[3:]) if pose.get("degrees") in ("true", "1") else values[3:]
    return placement(values[:3], roll_pitch_yaw(angles))
