"""Every command as a user meets it: the first time, with nothing compiled or cached, and then again."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

# A child's own high-water mark, unlike what `wait4` reports, does not start from its parent's.
PROGRAM = """
import sys
from sim_env.commands import main
code = main(sys.argv[1:])
print(open("/proc/self/status").read())
sys.exit(code)
"""


def python(program: str, *arguments: object) -> tuple[float, str]:
    """The seconds that a program takes in a new interpreter, and what it prints."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def spinspace(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in megabytes."""
    seconds, printed = python(PROGRAM, *arguments)
    return seconds, int(printed.partition("VmHWM:")[2].split()[0]) / 1024


def start_up() -> None:
    for title, program, *arguments in ("import spinspace",) * 2, ("spinspace --help", PROGRAM, "--help"):
        seconds = [python(program, *arguments)[0] for _ in range(7)]
        print(f"{title}: {np.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f}); target 0.5 s")


def run(data: Path) -> None:
    """Time each command twice, in order, starting from empty caches."""
    start_up()
    scan, photos = data / "meshes/polycam/poly.glb", data / "photos/cyberzoo"
    commands = [
        ("demo", "lab", "--out", "OUT"),
        ("demo", scan, "--out", "OUT"),
        ("scene", data / "meshes/aws_small_house/worlds/small_house.world", "--out", "OUT"),
        ("build", "apartment:1", "--out", "OUT"),
        ("build", "hall", "--out", "OUT"),
        ("build", photos, "--out", "OUT"),
        ("locate", "LAST", photos),
        ("evaluate", "lab", "--out", "OUT"),
        ("evaluate", photos, "--out", "OUT"),
        ("navigate", "lab", "--episodes", 100, "--out", "OUT"),
        ("dataset", "lab", "--mode", "drive", "--frames", 10_000, "--out", "OUT"),
        ("export", "LAST", "--format", "png", "--out", "OUT"),
    ]
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ, SPINSPACE_CACHE=f"{scratch}/cache", NUMBA_CACHE_DIR=f"{scratch}/kernels"),
    ):
        for number, command in enumerate(commands):
            runs = []
            for turn in range(2):
                paths = {"OUT": f"{scratch}/{number}-{turn}", "LAST": f"{scratch}/{number - 1}-0"}
                runs.append(spinspace(*(paths.get(word, word) for word in command)))
            title = " ".join(Path(str(word)).name for word in command if word not in ("--out", "OUT", "LAST"))
            print(f"{title}: " + ", then ".join(f"{s:.1f} s and {mb:.0f} MB" for s, mb in runs), flush=True)
