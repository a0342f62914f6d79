import itertools
import json
from base64 import b64encode

import numpy as np
import pytest
import trimesh
from PIL import Image

import scenes
from scenes.pictures import colors_at


class Workshop:
    """Makes small rooms and files. Meshes are trimesh's, z up and in metres, with the floor at z = 0."""

    def __init__(self, folder):
        self.folder = folder
        self._names = itertools.count()

    @staticmethod
    def box(low, high):
        return trimesh.creation.box(bounds=np.array([low, high], float))

    def room(self, width=5.0, depth=4.0, height=2.5, *, floor=True, ceiling=True, table=True, door=0.0):
        """Inside from (0, 0) to (width, depth). A door of this width, with no lintel, starts at (1, 0)."""
        parts = [
            self.box((-0.1, 0, 0), (0, depth, height)),
            self.box((width, 0, 0), (width + 0.1, depth, height)),
            self.box((-0.1, depth, 0), (width + 0.1, depth + 0.1, height)),
            self.box((-0.1, -0.1, 0), (1, 0, height)),
            self.box((1 + door, -0.1, 0), (width + 0.1, 0, height)),
        ]
        if floor:
            parts.append(self.box((-0.1, -0.1, -0.1), (width + 0.1, depth + 0.1, 0)))
        if ceiling:
            parts.append(self.box((-0.1, -0.1, height), (width + 0.1, depth + 0.1, height + 0.1)))
        if table:
            parts.append(self.box((width - 1.5, depth - 1, 0), (width, depth, 0.75)))
        return self.join(*parts)

    @staticmethod
    def join(*parts):
        return trimesh.util.concatenate(parts)

    @staticmethod
    def rough(mesh, edge=0.3):
        """Cut into small triangles and gently crumpled, as by a scanner."""
        vertices, faces = trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, edge)
        waves = np.sin(vertices @ np.random.default_rng(0).normal(0, 4, (3, 3)))
        return trimesh.Trimesh(vertices + 0.008 * waves, faces, process=False)

    def save(self, mesh, suffix=".stl"):
        path = self.folder / f"mesh {next(self._names)}{suffix}"
        mesh.export(path)
        return path

    def load(self, *parts, **options):
        return scenes.load(self.save(self.join(*parts)), **options)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def image(self, name, pixels=((255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0))):
        """Two by two; by default red and green over blue and yellow."""
        path = self.write(name, b"")
        Image.fromarray(np.array(pixels, np.uint8).reshape(2, 2, -1)).save(path, "PNG")
        return path

    def gltf(self, name="square.gltf", *, arrays=(), attributes=None, **fields):
        """A unit square in z = 0 whose texture stands upright. Accessors from 3 on are `arrays`."""
        square = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], "f4")
        uv = np.array([(0, 1), (1, 1), (1, 0), (0, 0)], "f4")
        arrays = [square, uv, np.array([[0], [1], [2], [0], [2], [3]], "u4"), *arrays]
        primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1} | (attributes or {}), "indices": 2}
        document = {
            "asset": {"version": "2.0"},
            "buffers": [
                {"uri": f"data:;base64,{b64encode(a).decode()}", "byteLength": a.nbytes} for a in arrays
            ],
            "bufferViews": [{"buffer": i, "byteLength": a.nbytes} for i, a in enumerate(arrays)],
            "accessors": [
                {
                    "bufferView": i,
                    "count": len(a),
                    "componentType": {"f": 5126, "I": 5125}[a.dtype.char],
                    "type": "SCALAR" if a.shape[1] == 1 else f"VEC{a.shape[1]}",
                }
                for i, a in enumerate(arrays)
            ],
            "meshes": [{"primitives": [primitive | ({"material": 0} if "materials" in fields else {})]}],
            "nodes": [{"mesh": 0}],
            "scenes": [{"nodes": [0]}],
        }
        return self.write(name, json.dumps(document | fields))

    @staticmethod
    def seen(mesh, *points):
        """The colours that a look down -z meets at these `(x, y)`, found by trimesh's own rays."""
        shape = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
        starts = np.array([(x, y, 50.0) for x, y in points])
        faces = shape.ray.intersects_first(starts, np.tile((0, 0, -1.0), (len(starts), 1)))
        assert (faces >= 0).all()
        weights = trimesh.triangles.points_to_barycentric(
            shape.triangles[faces] * (1, 1, 0), starts * (1, 1, 0)
        )
        return [tuple(color) for color in colors_at(mesh, faces, weights[:, 1:]).round().astype(int).tolist()]


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)
