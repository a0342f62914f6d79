"""Readers of users' files. Each gives the triangles in the file's own frame."""

import importlib
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spinspace.errors import InputError
from spinspace.storage.atomic import StrPath

from ..limits import MAX_FILE_BYTES
from ..mesh import Mesh
from .graph import Node
from .sources import Sources


class Format(NamedTuple):
    name: str
    module: str
    up: str  # The axis that is up by the format's rule or by custom.
    has_unit: bool  # Whether the reader gives metres, if the file keeps the rule.
    is_world: bool = False  # Whether it describes a simulation, whose gravity fixes both.


FORMATS = {
    ".glb": Format("glTF", "gltf", "y", True),
    ".gltf": Format("glTF", "gltf", "y", True),
    ".obj": Format("OBJ", "obj", "y", False),
    ".ply": Format("PLY", "ply", "z", False),
    ".stl": Format("STL", "stl", "z", False),
    ".dae": Format("COLLADA", "collada", "y", True),
    ".urdf": Format("URDF", "worlds.urdf", "z", True, True),
    ".sdf": Format("SDF", "worlds.sdf", "z", True, True),
    ".world": Format("SDF", "worlds.sdf", "z", True, True),
}


def read_mesh(path: StrPath) -> Mesh:
    """All the triangles of a file in any format, in its own frame."""
    with naming(path):
        sources = Sources(Path(path))
        mesh = read_node(Path(path), sources).flatten()
    if complaint := sources.complaint():
        warnings.warn(f"{path}: {complaint}", stacklevel=2)
    return mesh


def read_node(path: Path, sources: Sources) -> Node:
    """The contents of a file, read once however often it is included."""
    if path not in sources.nodes:
        kind = check_file(path)
        module = importlib.import_module(f"{__name__}.{kind.module}")
        with sources.reading(path), _as_damage(kind.name):
            sources.nodes[path] = module.read(path, sources)
    return sources.nodes[path]


def check_file(path: Path) -> Format:
    """The format of a file, once it is clear that the file is not something else under its name."""
    if not path.is_file():
        raise InputError("it is not a regular file" if path.exists() else "no such file")
    if (kind := FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"its format is not one of {', '.join(FORMATS)}: convert it, for instance to GLB")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GB: simplify or crop it")
    with path.open("rb") as file:
        head = file.read(1024)
    if not head:
        raise InputError("the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise InputError("it is a Git LFS pointer, not the mesh itself: run `git lfs pull`")
    if re.match(rb"(?is)\W*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|error>)|\W*40[134]\b", head):
        raise InputError("it is a saved web page (HTML or an error message), not a mesh: download it again")
    return kind


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put the name of the input before the cause of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error.__cause__


@contextmanager
def _as_damage(kind: str) -> Iterator[None]:
    """Readers trust a file's structure, and what they trip over is reported here."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except RecursionError as error:
        raise InputError("its nodes are nested too deeply, or in a cycle") from error
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"the {kind} file is damaged or cut off ({cause[:150]})") from error
