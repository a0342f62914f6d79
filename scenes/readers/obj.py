"""Wavefront OBJ with its MTL files.

trimesh misplaces relative indices, fills concave faces and drops textures in silence, so this is our own.
"""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinspace.errors import InputError

from ..limits import check_parts, check_triangles
from .graph import Node
from .polygons import triangulate, weld
from .sources import Sources, count_in_file
from .surfaces import GREY, WHITE, Surface, from_bottom, texture_file

_MAP_OPTION = re.compile(r"-(?:(o|s|t|mm)((?:\s+[-+.\deE]+(?=\s)){1,3})|(\w+)\s+(\S+))\s+")
_CORNER_TAIL = re.compile(rb"(?<!\S)([^\s/]+)(?:/([^\s/]*))?\S*")


def read(path: Path, sources: Sources) -> Node:
    check_triangles(count_in_file(path, b"\nf "))
    lines, marks, libraries, unended = _sort_lines(path)
    positions, uvs = _table(lines.pop(b"v"), 3, 6), _table(lines.pop(b"vt"), 1, 2)
    sizes, corners = _corners(lines.pop(b"f"))
    if _is_cut(unended, corners[:, 0], len(positions)):
        raise InputError("the OBJ file is cut off in the middle of a line")
    # Each mark is a face's number, its material, and the counts that relative indices start from.
    firsts, names, *counts = zip(*marks, strict=True)
    run = np.arange(len(marks)).repeat(np.diff([*firsts, len(sizes)]))
    for column, count in zip(corners.T, counts, strict=True):
        column += np.where(column < 0, np.array(count)[run].repeat(sizes) + 1, 0)
    position, uv = corners[:, 0] - 1, corners[:, 1]
    if uv.size and not 0 <= uv.min() <= uv.max() <= len(uvs):
        raise InputError("the OBJ file is damaged or cut off: its faces use texture points that it lacks")
    triangles, owners = triangulate(positions[:, :3], position, sizes)

    colors = positions[:, 3:] if positions.shape[1] == 6 else None
    if colors is not None and colors.max(initial=0) > 2:
        colors = colors / 255
    uvs = from_bottom(np.pad(uvs, ((1, 0), (0, 2 - uvs.shape[1]))))
    described = _read_libraries(libraries, path, sources)
    materials, numbers = np.unique(names, return_inverse=True)
    check_parts(len(materials))
    order = np.argsort(numbers[run[owners]], kind="stable")
    groups = np.split(order, np.searchsorted(numbers[run[owners[order]]], np.arange(1, len(materials))))
    meshes = []
    for name, group in zip(materials, groups, strict=True):
        if len(group):
            surface, scale, offset = _surface(*described.get(name, ({}, path)), sources)
            if colors is not None and surface.texture is None:
                surface = replace(surface, color=WHITE, lit=False)
            if surface.texture is not None and not lines[b"vn"]:  # As scans are saved, light and all.
                surface = replace(surface, lit=False)
            used = triangles[group].ravel()
            kept, faces = weld(position[used], uv[used])
            at, on = position[used[kept]], uv[used[kept]]
            mapped = (uvs[on] - (0, 1)) * scale + offset * (1, -1) + (0, 1) if on.any() else None
            tint = colors[at] if colors is not None and surface.texture is None else None
            meshes.append(surface.cover(positions[at, :3], faces.reshape(-1, 3), mapped, tint))
    return Node.of(meshes)


def _sort_lines(
    path: Path,
) -> tuple[dict[bytes, list[bytes]], list[tuple[int, str, int, int]], list[str], list[bytes]]:
    """The lines by their first word, the marks, the MTL files, and the words of an unended last line."""
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data[:1024]:
        raise InputError("the OBJ file is damaged: it is not plain text")
    data = data.replace(b"\\\n", b" ").replace(b"\t", b" ")
    lines: dict[bytes, list[bytes]] = {b"v": [], b"vt": [], b"f": [], b"vn": []}
    positions, uvs, faces = lines[b"v"], lines[b"vt"], lines[b"f"]
    marks, libraries, material, changed = [(0, "", 0, 0)], [], "", False
    for line in io.BytesIO(data):
        word, _, rest = line.strip().partition(b" ")
        if word == b"f":
            if changed:
                marks.append((len(faces), material, len(positions), len(uvs)))
                changed = False
            faces.append(rest)
        elif word in (b"v", b"vt"):
            lines[word].append(rest)
            changed = True
        elif word == b"vn":
            lines[word] = [rest]
        elif word == b"usemtl":
            material, changed = _text(rest.strip()), True
        elif word == b"mtllib":
            libraries.append(_text(rest.strip()))
    return lines, marks, libraries, data[data.rfind(b"\n") + 1 :].split()


def _is_cut(last: list[bytes], used: np.ndarray, vertices: int) -> bool:
    """The format has no ending. A cut shows in a last line that is not whole, or in vertices left unused."""
    if not last or last[0] not in (b"v", b"vt", b"vn", b"f") or not used.size:
        return False
    if (
        last[0] != b"f"
        or len(last) < 4
        or last[-1].count(b"/") != last[1].count(b"/")
        or last[-1].endswith(b"/")
    ):
        return True
    return used.min() > 0 and len(np.unique(used)) < 0.9 * vertices


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _table(lines: list[bytes], least: int, most: int) -> np.ndarray:
    """The first `most` numbers of each line, or `least` where not every line has so many."""
    if not lines:
        return np.empty((0, least))
    try:
        return np.loadtxt(lines, usecols=range(most), ndmin=2)
    except ValueError:
        return np.loadtxt(lines, usecols=range(least), ndmin=2)


def _corners(lines: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The size of each face, and for each corner its position and texture index, 0 where there is none."""
    lines = [line.partition(b"#")[0] for line in lines]
    sizes = np.fromiter((len(line.split()) for line in lines), np.int64, len(lines))
    check_triangles(int(sizes.sum()) - 2 * len(sizes))
    text = b" ".join(lines)
    total, slashes = int(sizes.sum()), text.count(b"/")
    if not total:
        return sizes, np.empty((0, 2), np.int64)
    if slashes not in (0, 2 * total) and (slashes != total or re.search(rb"/[^\s/]*/", text)):
        text, slashes = _CORNER_TAIL.sub(rb"\1/\2", text), total  # Corners of mixed forms.
    text = (text + b" ").replace(b"//", b"/0/").replace(b"/ ", b"/0 ").replace(b"/", b" ")
    numbers = np.fromstring(text, np.int64, sep=" ").reshape(total, 1 + slashes // total)
    return sizes, np.pad(numbers[:, :2], ((0, 0), (0, int(slashes == 0))))


def _read_libraries(
    references: list[str], path: Path, sources: Sources
) -> dict[str, tuple[dict[str, str], Path]]:
    """Each material's fields, and the file that they stand in."""
    described = {}
    for reference in dict.fromkeys(references):
        # One name with spaces, several names, or a library renamed along with the model.
        options = ([reference], reference.split(), [f"{path.stem}.mtl"])
        found = ([file for name in names if (file := sources.find(name, path))] for names in options)
        if not (files := next(filter(None, found), [])):
            sources.missing_textures[f"{reference} (the material file)"] = None
        for file in files:
            fields: dict[str, str] = {}
            for word, value in re.findall(
                r"(?m)^\s*(\w+)[ \t]+(.*?)\s*$", file.read_text("utf-8-sig", "replace")
            ):
                if word == "newmtl":
                    fields = {}
                    described[value] = fields, file
                fields[word.lower()] = value
    return described


def _surface(
    fields: dict[str, str], library: Path, sources: Sources
) -> tuple[Surface, np.ndarray, np.ndarray]:
    """A material's surface, and the scale and offset of its texture."""
    options = {"s": "1 1", "o": "0 0", "clamp": "off"}

    def image(key: str) -> np.ndarray | None:
        if not (text := fields.get(key)):
            return None
        while match := _MAP_OPTION.match(text):
            options[match[1] or match[3]], text = match[2] or match[4], text[match.end() :]
        return texture_file(text, library, sources)

    def numbers(text: str, count: int) -> np.ndarray:
        return np.resize(np.array(re.findall(r"[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?", text), float), count)

    texture, glow_texture = image("map_kd"), image("map_ke")
    color = numbers(fields["kd"], 3) if "kd" in fields else GREY
    glow = numbers(fields.get("ke", "0"), 3)
    # Exporters write any Kd, even black, beside a map that is meant to show as it is.
    surface = Surface(
        color if texture is None else WHITE,
        texture,
        WHITE if glow_texture is not None and not glow.any() else glow,
        glow_texture,
        opacity=float(numbers(fields.get("d", "1"), 1)[0]) or 1.0,
        cutoff=0.5 if "map_d" in fields else None,
        wrap=("clamp", "clamp") if options["clamp"] == "on" else ("repeat", "repeat"),
    )
    return surface, numbers(f"{options['s']} 1", 2), numbers(f"{options['o']} 0", 2)
