"""Tables of poses, as spreadsheets and SLAM tools save them."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError

MAX_TABLE_BYTES = 32_000_000
MAX_TABLE_ROWS = 300_000
MAX_LINE_BYTES = 100_000
_HEADER_WITHIN_LINES = 100
_DELIMITERS = ",;\t| "

# The words that may head each column, the most telling first.
_HEADINGS = {
    "image": "image imagename imagefile imagepath filename filepath file img photo picture path name frame",
    "scene": "scene",
    "time": "timestamp time stamp t",
    "x": "x tx px posx positionx xpos xposition",
    "y": "y ty py posy positiony ypos yposition",
    "z": "z tz pz posz positionz zpos zposition",
    "yaw": "yaw heading theta θ angle orientation",
    **{f"q{axis}": f"q{axis} orientation{axis}" for axis in "xyzw"},
}
_QUATERNION = ("qx", "qy", "qz", "qw")
_LENGTHS = {
    "": 1.0,
    "m": 1.0,
    "metres": 1.0,
    "meters": 1.0,
    "cm": 0.01,
    "mm": 0.001,
    "ft": 0.3048,
    "in": 0.0254,
}
_DEGREES = {"deg": True, "degree": True, "degrees": True, "°": True, "rad": False, "radians": False}
_UNITS = {*_LENGTHS, *_DEGREES, "s", "ns"}
_HEADLESS = {4: ("image", "x", "y", "yaw"), 8: ("time", "x", "y", "z", *_QUATERNION)}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


class PoseTable(NamedTuple):
    """`keys` are image names, or times if `timed`. `degrees` is None if the table gives no unit for yaw."""

    keys: list[str]
    timed: bool
    lines: list[int]
    poses: np.ndarray
    degrees: bool | None


class _Column(NamedTuple):
    place: int
    unit: str = ""


class _Split(NamedTuple):
    """One line, cut at one of the delimiters that the table might use."""

    line: int
    delimiter: str
    cells: list[str]
    is_comment: bool


class _Layout(NamedTuple):
    delimiter: str
    columns: dict[str, _Column]
    width: int
    first_line: int


def read_table(path: Path) -> PoseTable:
    """The poses in a CSV or TUM file, in metres, with yaw as the table has it."""
    with path.open("rb") as file:
        content = file.read(MAX_TABLE_BYTES + 1)
    try:
        if len(content) > MAX_TABLE_BYTES or max(map(content.count, b"\r\n")) > MAX_TABLE_ROWS:
            raise InputError(f"the limit is {MAX_TABLE_BYTES:,} bytes and {MAX_TABLE_ROWS:,} rows")
        if max(map(len, content.splitlines()), default=0) > MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        return _parse(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"cannot read poses from {path}: {error}") from error


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number."""
    stream = io.StringIO(text.replace("\t", " ") if delimiter == " " else text, newline=None)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield reader.line_num, [cell.strip() for cell in row]


def _parse(text: str) -> PoseTable:
    layout = _find_layout(text)
    key = "image" if "image" in layout.columns else "time"
    numeric = ["x", "y", "yaw"] if "yaw" in layout.columns else ["x", "y", *_QUATERNION]
    numeric += ["z"] * ("z" in layout.columns and "yaw" not in layout.columns)
    lines: list[int] = []
    scenes: set[str] = set()
    cells: dict[str, list[str]] = {name: [] for name in (key, *numeric)}
    for line, row in _rows(text, layout.delimiter):
        if line < layout.first_line or _is_comment(row):
            continue
        if len(row) > layout.width:
            raise InputError(
                f"line {line} has {len(row)} cells for {layout.width} columns: "
                "decimal commas need semicolons between the cells"
            )
        lines.append(line)
        if scene := layout.columns.get("scene"):
            scenes.update(filter(None, row[scene.place : scene.place + 1]))
        for name, column in cells.items():
            place = layout.columns[name].place
            if place >= len(row) or not row[place]:
                raise InputError(f"line {line} has no {name}")
            column.append(row[place])
    if not lines:
        raise InputError("it has a header but no poses")
    if len(scenes) > 1:
        raise InputError(
            f"its poses are from {len(scenes)} scenes, where a map is of one: keep one scene's rows"
        )
    keys = cells.pop(key)
    poses, degrees = _poses(_numbers(cells, lines), layout.columns, lines)
    return PoseTable(keys, key == "time", lines, poses, degrees)


def _is_comment(row: list[str]) -> bool:
    """Whether a row starts with `#` and is not a photo whose name does."""
    return row[0].startswith("#") and not re.fullmatch(r"#\S*\.[a-zA-Z]{3,4}", row[0])


def _find_layout(text: str) -> _Layout:
    """The delimiter and the columns, from the first line that reads as a header, or else as a row."""
    lines = itertools.islice(io.StringIO(text[:1_000_000], newline=None), _HEADER_WITHIN_LINES)
    splits = [
        _Split(number, delimiter, cells, line.startswith("#"))
        for number, line in enumerate(lines, start=1)
        for delimiter in _DELIMITERS
        for _, cells in _rows(line.lstrip("# "), delimiter)
    ]
    if layout := _by_header(splits) or _by_first_row([split for split in splits if not split.is_comment]):
        return layout
    raise InputError("it has neither a header with image, x, y and yaw, nor TUM rows: t x y z qx qy qz qw")


def _by_header(splits: list[_Split]) -> _Layout | None:
    nearest = ["x", "y", "yaw", "image"]
    for line, delimiter, cells, is_comment in splits:
        columns = _named_columns(cells)
        missing = [name for name in ("x", "y") if name not in columns]
        missing += ["yaw"] * ("yaw" not in columns and not all(name in columns for name in _QUATERNION))
        missing += ["image"] * ("image" not in columns and "time" not in columns)
        if not missing:
            if is_comment:  # Such a header may be spaced unlike the rows under it.
                fits = (row.delimiter for row in splits if row.line > line and len(row.cells) == len(cells))
                delimiter = next(fits, delimiter)
            return _Layout(delimiter, columns, len(cells), line + 1)
        if not is_comment:
            nearest = min(nearest, missing, key=len)
    if len(nearest) <= 2:
        raise InputError(f"its header has no column for {' or '.join(nearest)}: it needs image, x, y and yaw")
    return None


def _by_first_row(splits: list[_Split]) -> _Layout | None:
    """The usual order of columns, unless a line above looks like a header in words that we do not know."""
    above = set()
    for line, delimiter, cells, _ in splits:
        if len(cells) in _HEADLESS and all(map(_NUMBER.fullmatch, cells[1:])):
            columns = {name: _Column(place) for place, name in enumerate(_HEADLESS[len(cells)])}
            return None if (delimiter, len(cells)) in above else _Layout(delimiter, columns, len(cells), line)
        above.add((delimiter, len(cells)))
    return None


def _named_columns(row: list[str]) -> dict[str, _Column]:
    headings = []
    for cell in row:
        words = re.findall(r"[^\W_]+|°", cell.casefold())
        unit = words.pop() if len(words) > 1 and words[-1] in _UNITS else ""
        headings.append(("".join(words), unit))
    columns = {}
    for name, spellings in _HEADINGS.items():
        for spelling in spellings.split():
            found = [_Column(place, unit) for place, (word, unit) in enumerate(headings) if word == spelling]
            if len(found) > len({column.unit for column in found}) and name in ("image", "x", "y", "yaw"):
                raise InputError(f"it has two columns named {spelling}")
            if found:
                columns[name] = found[0]
                break
    return columns


def _numbers(cells: dict[str, list[str]], lines: list[int]) -> dict[str, np.ndarray]:
    numbers, marks = {}, {}
    for name, column in cells.items():
        values = []
        for line, cell in zip(lines, column, strict=True):
            plain = cell.replace("\N{MINUS SIGN}", "-").removeprefix("'")
            value = float(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else math.inf
            if abs(value) > 1e12:
                raise InputError(f"line {line} has {cell!r:.40} for {name}, which is not a plain number")
            if mark := "," * ("," in plain) or "." * ("." in plain):
                marks[mark] = f"{cell!r} on line {line}"
            values.append(value)
        numbers[name] = np.array(values)
    if len(marks) > 1:
        raise InputError(
            f"it mixes {' with '.join(marks.values())}: use one decimal mark, and none for thousands"
        )
    return numbers


def _poses(
    numbers: dict[str, np.ndarray], columns: dict[str, _Column], lines: list[int]
) -> tuple[np.ndarray, bool | None]:
    for name in {"x", "y", "z"} & set(numbers):
        if columns[name].unit not in _LENGTHS:
            raise InputError(f"{name} is in {columns[name].unit}, which is not a unit of length")
        numbers[name] *= _LENGTHS[columns[name].unit]
    if "yaw" in numbers:
        return np.column_stack([numbers[name] for name in ("x", "y", "yaw")]), _DEGREES.get(
            columns["yaw"].unit
        )
    if "z" in numbers and np.ptp(numbers["z"]) > max(0.5, 2 * np.ptp(numbers["y"])):
        raise InputError("its positions spread along z rather than y, but z must point up")
    yaw = _yaw(np.column_stack([numbers[name] for name in _QUATERNION]), lines)
    return np.column_stack((numbers["x"], numbers["y"], yaw)), False


def _yaw(quaternions_xyzw: np.ndarray, lines: list[int]) -> np.ndarray:
    """The heading of a robot's frame (x forward, z up) or of a camera's (z forward, y down)."""
    lengths = np.linalg.norm(quaternions_xyzw, axis=1)
    if (wrong := np.abs(lengths - 1) > 0.05).any():
        raise InputError(f"the quaternion on line {lines[wrong.argmax()]} does not have length 1")
    x, y, z, w = quaternions_xyzw.T / lengths
    level = math.cos(math.radians(45))
    if (1 - 2 * (x * x + y * y) > level).all():
        return np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    if (2 * (y * z + w * x) < -level).all():
        return np.arctan2(2 * (y * z - w * x), 2 * (x * z + w * y))
    raise InputError("its orientations are not level: z must point up, and the order be qx qy qz qw")
