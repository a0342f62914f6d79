"""Run the environment for long, and check that nothing breaks or leaks: `python scripts/soak.py`.

It exits with 1 if a check fails. Memory is read from /proc, so it needs Linux.
"""

import argparse
import gc
import multiprocessing
import resource
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import gymnasium
import numpy as np

from sim_env.bullet import library

ID = "sim_env:SpinNav-v0"
MAX_GROWTH = 0.05
BLOCK = 1000
SLACK_M = 0.045  # The floor's grid knows obstacles only to about a cell.

Check = tuple[str, bool]


def megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def growth(title: str, before: float) -> Check:
    after = megabytes()
    return f"{title}: memory {before:.1f} to {after:.1f} MB ({after / before - 1:+.1%})", after <= (
        1 + MAX_GROWTH
    ) * before


def soak_steps(scene: str, people: int, steps: int) -> Iterator[Check]:
    """Hold each random action for a while, so that the robot really rams walls and people."""
    env, rng = gymnasium.make(ID, scene=scene, people=people, carry_probability=0.2), np.random.default_rng(0)
    env.reset(seed=0)
    place = env.unwrapped.scene
    blocks, contacts, non_finite, outside, overlap = max(steps // BLOCK, 2), 0, 0, 0, 0.0
    for block in range(blocks):
        if block == max(blocks // 10, 1):
            before = megabytes()
        actions = np.repeat(
            np.c_[rng.choice([-1, 0.5, 1, 1], BLOCK // 20), rng.normal(0, 0.5, BLOCK // 20)], 20, axis=0
        )
        points, numbers = [], []
        for action in actions:
            observation, reward, terminated, truncated, info = env.step(action)
            numbers.append(np.hstack([reward, *observation.values(), *info.values()]))
            points.append(info["true_pose"][:2])
            contacts, overlap = contacts + info["contact"], max(overlap, -info["person_distance"])
            if terminated or truncated:
                env.reset()
        non_finite += int((~np.isfinite(numbers)).sum())
        # Each step is far shorter than the radius, so a robot cannot cross a wall without showing here.
        outside += int((place.floor.clearance[place.floor.cells(points)] < place.radius - 2 * SLACK_M).sum())
    yield (
        f"{blocks * BLOCK:,} steps, {contacts:,} of them in contact: {non_finite} values not finite",
        not non_finite,
    )
    yield f"steps with the robot in a wall: {outside}", not outside
    yield f"deepest overlap with a person: {1000 * overlap:.1f} mm", overlap < 0.005
    yield growth("after a tenth of the steps", before)
    env.close()


def soak_resets(scene: str, people: int, resets: int) -> Iterator[Check]:
    env = gymnasium.make(ID, scene=scene, people=people)
    for seed in range(-20, resets):
        if seed == 0:
            before = megabytes()
        env.reset(seed=seed + 20)
        env.step((1, 0))
    yield growth(f"{resets:,} resets", before)
    env.close()


def soak_lifetimes(scene: str, people: int, count: int) -> Iterator[Check]:
    def held() -> dict[str, int]:
        gc.collect()
        return {
            "clients": sum(map(library().isConnected, range(1024))),
            "files": len(list(Path("/proc/self/fd").iterdir())),
            "processes": len(multiprocessing.active_children()),
            "threads": threading.active_count(),
        }

    def live(seed: int) -> None:
        with gymnasium.make(ID, scene=scene, people=people) as env:
            env.reset(seed=seed)
            env.step((1, 0))

    for seed in range(3):
        live(seed)
    first, before = held(), megabytes()
    for seed in range(count):
        live(seed)
    yield growth(f"{count} environments made and closed", before)
    yield f"held before {first}, and after {held()}", held() == first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", default="lab")
    parser.add_argument("--people", type=int, default=8)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--resets", type=int, default=1000)
    parser.add_argument("--environments", type=int, default=50)
    options = parser.parse_args()
    failures = 0
    for soak, count in (
        (soak_steps, options.steps),
        (soak_resets, options.resets),
        (soak_lifetimes, options.environments),
    ):
        for line, is_met in soak(options.scene, options.people, count):
            print("ok    " if is_met else "FAILED", line, flush=True)
            failures += not is_met
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
