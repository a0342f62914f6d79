"""Damage calibrations, pose tables and datasets at random; each must load or be refused in one line.

python scripts/fuzz_data_readers.py --seconds 600
"""

import argparse
import json
import re
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import sim_env
from spinspace import InputError, Optics
from spinspace.optics import Annulus, Hyperbolic, Parabolic, Spherical, mirror_named
from spinspace.photos import read_photos

Case = tuple[Path, bytes, Callable[[], object]]
WORDS = (
    b'0 -1 1e308 -1e308 1e-320 1e11 nan inf 0.5 90 "" [] {} null true , ; # : \\ / .. \x00 \xff *a &a'.split()
)
WORDS += [b"9" * 400, b"[" * 500, b"\n", b" ", "\N{ARABIC-INDIC DIGIT THREE}\N{SUPERSCRIPT TWO}".encode()]
CALIBRATIONS = (
    "3 -12.0 0.0 0.02\n#inverse\n2 24 25\n#centre\n23.5 33.2\n#affine\n0.98 0.01 -0.02\n#size\n48 64\n",
    "cam0:\n camera_model: omni\n distortion_model: radtan\n distortion_coeffs: [-0.05, 0.01, 0.001, 0]\n"
    " intrinsics: [0.9, 15.0, 15.2, 32.2, 23.8]\n resolution: [64, 48]\n",
    "%YAML:1.0\nK: !!opencv-matrix\n data: [15., 0, 32, 0, 15, 23, 0, 0, 1]\nD: [0.1, 0, 0, 0]\nxi: 1.2\n",
    '<?xml version="1.0"?><s><K><data>15 0 32 0 15 23 0 0 1</data></K><D>0 0 0 0</D><xi>0.9</xi></s>',
)
TABLES = (
    "image,x,y,yaw\n0.png,1.5,-2,0.5\n1.png,0,3,-1\n2.png,0,2,1\n",
    'Survey;;\n\nFile;X (cm);Y [m];Heading (°)\n"0";1,5;-2;50\n1.png;0;3;-100\n',
    "# timestamp tx ty tz qx qy qz qw\n0 1 2 0 0 0 0 1\n1.0 1 3 0 0 0 0.6 0.8\n2 1 4 0 0 0 1 0\n",
)


def calibrations(folder: Path) -> list[Case]:
    def use(optics: Optics) -> None:
        if optics.mirror is not None and max(*optics.mirror.size, *optics.shape) < 200:
            optics.unwrap(np.zeros(optics.mirror.size, np.uint8))

    path = folder / "camera"
    cases: list[Case] = [
        (path, t.encode(), lambda: use(Optics(16, 4, mirror=mirror_named(path)))) for t in CALIBRATIONS
    ]
    shapes = [shape(size=(64, 64)) for shape in (Hyperbolic, Parabolic, Spherical)]
    for mirror in (*shapes, Annulus(size=(64, 64), centre=(32, 32), radii=(5, 30))):
        Optics(16, 4, mirror=mirror).save(path)
        cases.append(
            (path, json.dumps(json.loads(path.read_text())).encode(), lambda: use(Optics.load(path)))
        )
    return cases


def photos(folder: Path) -> list[Case]:
    rng = np.random.default_rng(0)
    for index in range(3):
        Image.fromarray(rng.integers(256, size=(4, 16), dtype=np.uint8)).save(folder / f"{index}.png")
    (folder / "poses.csv").write_text(TABLES[0])
    files = [("poses.csv", text.encode()) for text in TABLES] + [("0.png", (folder / "0.png").read_bytes())]
    return [(folder / name, content, lambda: list(read_photos(folder).images)) for name, content in files]


def datasets(folder: Path) -> list[Case]:
    sim_env.generate("lab", folder, frames=3, rig={"width": 8, "height": 2}, extras=["range"])
    truth = repr(list(sim_env.Dataset(folder)))

    def read() -> None:
        assert repr(list(sim_env.Dataset(folder))) == truth, "damage went unnoticed"

    return [(path, path.read_bytes(), read) for path in (folder / "manifest.json", *folder.glob("shards/*"))]


def damaged(content: bytes, rng: np.random.Generator) -> bytes:
    for _ in range(rng.integers(1, 4)):
        start = int(rng.integers(len(content) + 1))
        end, new = start + int(rng.geometric(0.3)) - 1, WORDS[rng.integers(len(WORDS))]
        kind, words = rng.integers(6), list(re.finditer(rb"[-\w.]+", content))
        if kind < 3 and words:
            start, end = words[rng.integers(len(words))].span()
        elif kind == 3:
            new = rng.bytes(end - start)
        elif kind == 4:
            new = content[rng.integers(len(content) + 1) :][:40]
        content = content[:start] + new + content[end:]
    return content


def fuzz(cases: list[Case], seconds: float, rng: np.random.Generator) -> tuple[int, dict[str, bytes]]:
    """How many inputs were tried, and one for each distinct failure."""
    tried, failures, end = 0, {}, time.process_time() + seconds
    while (start := time.process_time()) < end:
        path, content, read = cases[tried % len(cases)]
        original = path.read_bytes()
        path.write_bytes(content := damaged(content, rng))
        try:
            read()
        except (InputError, FileNotFoundError) as error:
            if "\n" in str(error):
                failures["a message of several lines"] = content
        except Exception as error:
            failures[f"{type(error).__name__} at {traceback.extract_tb(error.__traceback__)[-1]}"] = content
        if time.process_time() - start > 5:
            failures["over five seconds"] = content
        path.write_bytes(original)
        tried += 1
    return tried, failures


def main() -> int:
    readers = {reader.__name__: reader for reader in (calibrations, photos, datasets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="CPU time for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--readers", nargs="+", choices=readers, default=list(readers))
    options, found = parser.parse_args(), 0
    warnings.simplefilter("error")
    for name in options.readers:
        with tempfile.TemporaryDirectory() as folder:
            tried, failures = fuzz(
                readers[name](Path(folder)), options.seconds, np.random.default_rng(options.seed)
            )
        print(f"{name}: {tried:,} inputs, {len(failures)} kinds of failure", flush=True)
        for failure, content in failures.items():
            print(f"  {failure}\n    {content!r:.500}", flush=True)
        found += len(failures)
    return int(found > 0)


if __name__ == "__main__":
    raise SystemExit(main())
