"""Draw the contact sheet of generated buildings: each one's plan, and two panoramas from inside it."""

from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageDraw, ImageFont, ImageOps

import scenes
from scenes.generate import building
from scenes.pictures import top_view
from sim_env import Camera, Rig

NAMES = ("lab", "apartment:1", "apartment:4", "office:1", "office:2", "hall")
RIG = Rig(width=600, height=150)
GAP = 6


def main(out: Path = Path("docs/images/buildings.jpg")) -> None:
    plan_size = (220, RIG.height)
    sheet = Image.new(
        "RGB", (plan_size[0] + 2 * (RIG.width + GAP), len(NAMES) * (RIG.height + GAP) - GAP), "white"
    )
    for row, name in enumerate(NAMES):
        scene, top = scenes.load(name), row * (RIG.height + GAP)
        plan = ImageOps.pad(
            Image.fromarray(top_view(scene)[0]), (plan_size[0], plan_size[1] - 18), color="white"
        )
        sheet.paste(plan, (0, top + 18))
        ImageDraw.Draw(sheet).text((plan_size[0] / 2, top), name, "black", ImageFont.load_default(14), "ma")
        made = building(name)
        assert made is not None
        camera, poses = Camera(scene, RIG), scene.sample(300, np.random.default_rng(0))
        roomy = poses[scene.floor.clearance[scene.floor.cells(poses[:, :2])] > 0.8]
        for column, pose in enumerate([(*made.rooms[0].centre, 0), roomy[1]]):
            sheet.paste(
                Image.fromarray(camera.render(pose).rgb),
                (plan_size[0] + GAP + column * (RIG.width + GAP), top),
            )
    out.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(out, quality=84, optimize=True)


if __name__ == "__main__":
    typer.run(main)
