"""Which image file each pose of a table belongs to."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np

from ..errors import InputError
from .images import SUFFIXES
from .table import PoseTable

_MAX_GAP_SECONDS = 0.5


def list_images(folder: Path) -> list[Path]:
    """The image files in and below a folder, with numbers in their names in rising order."""
    files = sorted((path for path in folder.rglob("*") if _is_photo(path, folder)), key=_natural_order)
    if not files:
        raise FileNotFoundError(f"{folder} holds no images")
    return files


def match_images(folder: Path, table: PoseTable) -> tuple[list[Path], np.ndarray]:
    """Image files and their poses, given a table whose yaw is in radians."""
    files = list_images(folder)
    if table.timed and not all(Path(key).suffix.lower() in SUFFIXES for key in table.keys):
        return _by_time(files, table)
    return _by_name(folder, files, table), table.poses


def _is_photo(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in path.parts[len(folder.parts) :])
    return path.suffix.lower() in SUFFIXES and not hidden


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(24) if part.isdecimal() else part for part in re.split(r"(\d+)", path.as_posix())]


def _loose(name: str) -> str:
    """A name as it survives other systems and spreadsheets, which change case, accents and leading zeros."""
    return unicodedata.normalize("NFC", name).casefold().lstrip("'0")


def _by_name(folder: Path, files: list[Path], table: PoseTable) -> list[Path]:
    exact = {"/".join(path.parts[len(folder.parts) :]): path for path in files}
    loose = defaultdict(list)
    for path in files:
        loose[_loose(path.name)].append(path)
        loose[_loose(path.stem)].append(path)
    lines: dict[Path, int] = {}
    for name, line in zip(table.keys, table.lines, strict=True):
        parts = PureWindowsPath(name).parts or (name,)
        # A table may hold paths from the machine where it was made, of which the end still fits.
        tails = ("/".join(parts[start:]) for start in range(max(0, len(parts) - 16), len(parts)))
        found = next(([exact[tail]] for tail in tails if tail in exact), None) or loose[_loose(parts[-1])]
        if not found:
            raise FileNotFoundError(
                f"the image {name!r:.200}, on line {line} of the poses, is not in {folder}"
            )
        if len(found) > 1:
            raise InputError(f"{name!r}, on line {line} of the poses, could be {found[0]} or {found[1]}")
        if found[0] in lines:
            raise InputError(f"{found[0].name} has two poses, on lines {lines[found[0]]} and {line}")
        lines[found[0]] = line
    return list(lines)


def _seconds(text: str) -> float:
    """The time that a cell or a file's stem gives, in seconds or in nanoseconds since 1970, or else NaN."""
    if not re.fullmatch(r"\d{1,20}([.,]\d*)?([eE][-+]?\d{1,2})?", text):
        return np.nan
    value = float(text.replace(",", "."))
    return value / 1e9 if value > 1e17 else value


def _by_time(files: list[Path], table: PoseTable) -> tuple[list[Path], np.ndarray]:
    """Images named by their time get the pose at that time. Others need one row each, in order."""
    times = np.array([_seconds(key) for key in table.keys])
    if (wrong := ~(np.diff(times, prepend=-1) > 0)).any():
        raise InputError(
            f"the poses' times must be rising numbers, but line {table.lines[wrong.argmax()]} breaks that"
        )
    taken = np.array([_seconds(path.stem) for path in files])
    after = np.searchsorted(times, taken - 1e-6).clip(max=len(times) - 1)
    exact = np.abs(times[after] - taken) < 1e-6
    # Small whole numbers count frames, unless each is a time in the table.
    are_times = np.isfinite(taken).all() and (exact.all() or (taken % 1).any() or taken.min() > 1e8)
    if not are_times:
        if len(files) != len(times):
            raise InputError(
                f"there are {len(files)} images for {len(times)} poses: "
                "name each image by its time, or add a column of image names"
            )
        return files, table.poses
    gaps = np.diff(times, prepend=-np.inf)[after]
    posed = exact | ((taken < times[-1]) & (gaps <= _MAX_GAP_SECONDS))
    if not posed.any():
        raise InputError(f"no image's name is a time among the poses', {table.keys[0]} to {table.keys[-1]}")
    x, y, yaw = table.poses.T
    poses = np.column_stack([np.interp(taken, times, values) for values in (x, y, np.unwrap(yaw))])
    return [path for path, keep in zip(files, posed, strict=True) if keep], poses[posed]
