"""Does it matter what a policy is trained on? Three pose sources, three seeds each, one test.

    python scripts/training_experiment.py --out experiment

Each policy is trained and tested in the same crowd and changing light. Only the pose that it is given
in training differs; the test is always on the localizer, in episodes that no policy has seen.
"""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import typer
from train_ppo import LearnedPolicy, Settings, train

import sim_env
from spinspace.pose import wrap
from spinspace.storage.outputs import check_outputs, write_outputs

SOURCES = ("truth", "noisy_truth", "localizer")
FIGURES = ("success_rate", "spl", "contact_rate", "time_s", "mean_error_m")
NOISE_EPISODES = 40


def localizer_noise(people: int, light_change: float) -> tuple[float, float]:
    """The localizer's root-mean-square error under the built-in controller: metres on each axis, radians."""
    errors = []
    with closing(gymnasium.make("sim_env:SpinNav-v0", people=people, light_change=light_change)) as env:
        controller = sim_env.Controller(env.unwrapped.scene)
        for seed in range(NOISE_EPISODES):
            observation, info = env.reset(seed=seed)
            controller.reset()
            terminated = truncated = False
            while not (terminated or truncated):
                observation, _, terminated, truncated, info = env.step(controller(observation))
                errors.append(info["estimated_pose"] - info["true_pose"])
    offsets, turns = np.array(errors)[:, :2], wrap(np.array(errors)[:, 2])
    return float(np.sqrt(np.mean(offsets**2))), float(np.sqrt(np.mean(turns**2)))


def main(
    people: int = 8,
    light_change: float = 1.0,
    steps: int = Settings.steps,
    seeds: int = 3,
    episodes: int = 200,
    out: Path = Path("experiment"),
) -> None:
    """Run the experiment, and write OUT/results.json again after each run."""
    check_outputs(out, ["results.json"])
    noise = localizer_noise(people, light_change)
    print(
        f"Gaussian noise of the localizer's size: {100 * noise[0]:.2f} cm, {np.degrees(noise[1]):.2f} degrees"
    )
    runs: list[dict[str, Any]] = []
    method = {"people": people, "light_change": light_change, "steps": steps, "pose_noise": noise}

    def test(name: str, policy: Any, pose_source: str, **notes: Any) -> None:
        trial = sim_env.navigate(
            policy=policy,
            pose_source=pose_source,
            episodes=episodes,
            people=people,
            light_change=light_change,
        )
        figures = trial.figures[pose_source]
        runs.append({"policy": name, "tested_on": pose_source} | notes | figures)
        write_outputs(out, {"results.json": json.dumps(method | {"runs": runs}, indent=2)})
        print(f"{name}, on {pose_source}:", *(f"{key} {figures[key]:.3f}" for key in FIGURES), flush=True)

    for source in ("localizer", "odometry"):
        test("built-in controller", None, source)
    for seed in range(seeds):
        for source in SOURCES:
            began = time.process_time()
            settings = Settings(pose_source=source, people=people, steps=steps, seed=seed)
            policy = LearnedPolicy(train(settings, light_change=light_change, pose_noise=noise))
            seconds = time.process_time() - began
            test(f"PPO trained on {source}, seed {seed}", policy, "localizer", training_cpu_s=seconds)


if __name__ == "__main__":
    typer.run(main)
