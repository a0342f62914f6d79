"""The XML of SDF and URDF, read as leniently as the simulators read it."""

from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from scipy.spatial.transform import Rotation

from spinspace.errors import InputError

from ...limits import MAX_MARKUP_BYTES, check_parts

# Gazebo accepts undeclared prefixes and a double hyphen in a comment, and real files have both.
_HARMLESS = {"NS_ERR_UNDEFINED_NAMESPACE", "ERR_HYPHEN_IN_COMMENT", "ERR_RESERVED_XML_NAME", "WAR_NS_URI"}


def parse(path: Path, *roots: str) -> Any:
    """The root element, which must have one of these tags."""
    if path.stat().st_size > MAX_MARKUP_BYTES:
        raise InputError(f"its XML is larger than the limit of {MAX_MARKUP_BYTES >> 20} MB")
    data = path.read_bytes().lstrip()
    if b"<!ENTITY" in data:
        raise InputError("it defines XML entities, which are not read")
    check_parts(data.count(b"<visual") + data.count(b"<include"))
    parser = etree.XMLParser(recover=True, remove_comments=True, remove_pis=True, resolve_entities=False)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError:
        root = None
    errors = [error for error in parser.error_log.filter_from_errors() if error.type_name not in _HARMLESS]
    if errors or root is None:
        cause = f" (line {errors[0].line}: {' '.join(errors[0].message.split())})" if errors else ""
        raise InputError(f"its XML is damaged or cut off{cause}")
    if root.tag not in roots:
        raise InputError(f"its XML starts with <{root.tag}>, not <{roots[0]}>")
    if any("xacro" in str(element.tag) for element in root.iter()):
        raise InputError("it holds xacro macros: expand them first, with `xacro in > out`")
    return root


def numbers(text: str | None, default: tuple[float, ...]) -> np.ndarray:
    """As many numbers as `default` has, which stands in where there is no text."""
    if not (text and text.strip()):
        return np.array(default, float)
    values = np.array(text.replace(",", " ").split(), float)
    if len(values) != len(default):
        raise InputError(f"{' '.join(text.split())[:80]!r} should be {len(default)} numbers")
    if not np.isfinite(values).all():
        raise InputError(f"it has non-finite numbers: {' '.join(text.split())[:80]!r}")
    return values


def rgba(text: str | None) -> np.ndarray | None:
    """A colour, whose alpha may be left out."""
    if not (text and text.strip()):
        return None
    return numbers(f"{text} 1" if len(text.split()) == 3 else text, (0, 0, 0, 1))


def roll_pitch_yaw(angles: np.ndarray) -> np.ndarray:
    return Rotation.from_euler("xyz", angles).as_matrix() if angles.any() else np.eye(3)
