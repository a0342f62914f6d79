"""Datasets: writing against bare rendering, two workers against one, memory, random reads and exports."""

import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

import scenes
import sim_env
from sim_env.data.export import FORMATS, export

from .commands import spinspace
from .timing import one_core, print_ratio

FRAMES = 10_000
ROUNDS = 5


def on_the_clock(contenders: Mapping[str, Callable[[Path], object]], rounds: int) -> dict[str, np.ndarray]:
    """Wall time, since waiting for the disk counts. Each contender gets an empty folder each round."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                work(Path(folder))
                times[name].append(time.perf_counter() - start)
    return {name: np.array(values) for name, values in times.items()}


def command(folder: Path, frames: int, workers: int = 1) -> float:
    """Run `spinspace dataset` as a user would, and return its peak memory in megabytes."""
    megabytes = spinspace("dataset", "lab", "--frames", frames, "--workers", workers, "--out", folder)[1]
    assert len(sim_env.Dataset(folder)) == frames
    return megabytes


def writing(source: str | Path) -> None:
    scene = scenes.load(source)
    camera, poses = sim_env.Camera(scene), scene.sample(FRAMES, np.random.default_rng(0))
    camera.render(poses[0])

    def render(_: Path) -> None:
        for pose in poses:
            camera.render(pose)

    with one_core():
        times = on_the_clock(
            {"render": render, "write": lambda out: sim_env.generate(source, out, frames=FRAMES)}, ROUNDS
        )
    print_ratio(f"Rate of writing {FRAMES:,} frames of {scene.name}", times, "render", "write", at_least=0.6)


def reading(folder: Path) -> None:
    rates = []
    with one_core():
        for seed in range(ROUNDS):
            start = time.perf_counter()
            data = sim_env.Dataset(folder)
            for index in np.random.default_rng(seed).integers(len(data), size=2000):
                data[index]
            rates.append(2000 / (time.perf_counter() - start))
    print(
        f"2,000 random reads among {len(data):,} frames, opening included: {np.median(rates):,.0f} a second "
        f"({min(rates):,.0f} to {max(rates):,.0f}); target 2,000"
    )


def run(data: Path) -> None:
    """Measure generating, reading and exporting datasets with the default rig."""
    for source in ("lab", data / "meshes" / "polycam" / "poly.glb"):
        writing(source)
    times = on_the_clock({f"{n} worker(s)": lambda out, n=n: command(out, 10 * FRAMES, n) for n in (1, 2)}, 3)
    print_ratio(f"The command, {10 * FRAMES:,} frames", times, *times, at_least=1.8)
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        less, more = command(small, FRAMES), command(large, 10 * FRAMES)
        print(f"Peak memory, 10x the frames: {more:.0f} MB / {less:.0f} MB = {more / less:.2f}x; target 1.2x")
        reading(small)
        reading(large)
        count = len(sim_env.Dataset(small, "test"))
        for name in FORMATS:
            times = on_the_clock(
                {name: lambda out, name=name: export(small, name, out / "a", split="test")}, 1
            )
            print(f"Export of {count:,} frames as {name}: {count / times[name][0]:,.0f} a second")
