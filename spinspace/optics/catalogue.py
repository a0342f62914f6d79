"""Mirrors by name or by calibration file."""

from pathlib import Path

from ..errors import InputError
from ..storage.atomic import StrPath
from . import shapes  # noqa: F401 (defining a shape registers it)
from .calibration_files import read_calibration
from .mirror import Mirror
from .traced import TracedMirror


def _shapes() -> dict[str, type[Mirror]]:
    kinds = Mirror.kinds.items()
    return {
        name: kind for name, kind in kinds if issubclass(kind, TracedMirror) and not kind.__abstractmethods__
    }


MIRROR_NAMES = ("ideal", *_shapes())


def mirror_named(text: StrPath, size: tuple[int, int] | None = None) -> Mirror | None:
    """A shape's default mirror, None for `"ideal"`, or the calibration in a file.

    `size` (rows, columns) is that of the ring images, for a file that does not state it.
    """
    if text == "ideal":
        return None
    if isinstance(text, str) and text in _shapes():
        return _shapes()[text]()
    if not Path(text).is_file():
        raise InputError(f"{text} is neither a calibration file nor a mirror: {', '.join(MIRROR_NAMES)}")
    return read_calibration(Path(text), size)
