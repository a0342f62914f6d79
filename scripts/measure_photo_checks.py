"""How often the check of photos against their poses cries wolf, and how often it names the right option.

python scripts/measure_photo_checks.py --data FOLDER
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import scenes
import sim_env
from spinspace.errors import InputError
from spinspace.photos.consistency import Reading, check_consistency

BUILT_IN = ("lab", "hall", "apartment:3", "office:2")
MESHES = ("polycam/poly.glb", "vr_gallery/vr-gallery.glb", "inria_stl/INRIA_MUSIS.stl")
MISTAKES = ("degrees", "clockwise", "mirrored")


def surveys(scene: scenes.Scene, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    camera = sim_env.Camera(scene)
    grid = scene.grid(0.6)
    kinds = {f"{count} random poses": scene.sample(count, rng) for count in (8, 20, 60, 300)}
    kinds["60 cm grid, one heading"] = grid + np.array((0, 0, rng.uniform(-3, 3)))
    kinds["60 cm grid, any heading"] = grid + rng.uniform(-np.pi, np.pi, (len(grid), 1)) * (0, 0, 1)
    for kind, poses in kinds.items():
        yield kind, np.array([camera.render(pose).rgb for pose in poses]), poses
    with tempfile.TemporaryDirectory() as folder:
        seed = int(rng.integers(1000))
        sim_env.generate(scene, folder, mode="drive", people=1, frames=400, episode_frames=400, seed=seed)
        data = sim_env.Dataset(folder)
        yield "a drive of 40 s", np.array(list(data.images)), data.poses


def verdict(images: np.ndarray, poses: np.ndarray, mistake: str | None) -> str:
    """The message for a survey with this mistake in it, or nothing."""
    poses = poses * (1, 1, {"degrees": 180 / np.pi, "clockwise": -1}.get(mistake or "", 1))
    images = images[:, :, ::-1] if mistake == "mirrored" else images
    try:
        check_consistency(list(images), poses, Reading(False, False, False), unit_stated=False)
    except InputError as error:
        return str(error)
    return ""


def main(data: Annotated[Path, typer.Option()]) -> None:
    """Check correct and spoiled surveys of several scenes, half of them with a bright mast in view."""
    counts: dict[str, Counter[str]] = {}
    for source in (*BUILT_IN, *(data / "meshes" / mesh for mesh in MESHES)):
        for seed in range(2):
            for kind, images, poses in surveys(scenes.load(source), np.random.default_rng(seed)):
                images[:, :, 20 : 20 + 12 * seed] = 255
                count = counts.setdefault(kind, Counter())
                count["surveys"] += 1
                count["false alarms"] += bool(verdict(images, poses, None))
                for mistake in MISTAKES:
                    message = verdict(images, poses, mistake)
                    count[f"{mistake} named"] += f"--{mistake}" in message
                    count["wrong advice"] += bool(message) and f"--{mistake}" not in message
    for kind, count in counts.items():
        print(f"{kind}: {', '.join(f'{number} {name}' for name, number in count.items())}")


if __name__ == "__main__":
    typer.run(main)
