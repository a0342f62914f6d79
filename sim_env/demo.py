"""The whole loop: survey a scene, build its map, and tour it among people by the estimate alone."""

import json
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinspace.storage.atomic import StrPath
from spinspace.storage.outputs import check_outputs, write_outputs

from .env.settings import EnvSettings
from .env.spin_nav import SpinNavEnv
from .jobs import local_processes
from .navigation.controller import Controller
from .navigation.episode import Episode, drive, prepare_map
from .navigation.recording import Recording
from .navigation.settings import DEMO_GOALS, MAX_DEMO_GOALS, TrialSettings, require_count
from .progress import Progress, silent
from .reports.demo_report import demo_report

OUTPUTS = ("report.html", "metrics.json")


@dataclass(frozen=True)
class Tour:
    """One drive from goal to goal. Neither the odometry nor the tracker starts afresh on the way."""

    recording: Recording
    legs: list[Episode]
    goals: np.ndarray  # (legs, 2)
    people: int
    steps_per_second: float  # Of the world, the camera, the tracker and the controller together.

    @property
    def metrics(self) -> dict[str, Any]:
        errors, drifts = self.recording.errors
        return {
            "scene": self.recording.scene.name,
            "goals": len(self.legs),
            "success_rate": sum(leg.success for leg in self.legs) / len(self.legs),
            "spl": sum(leg.spl for leg in self.legs) / len(self.legs),
            "contacts": sum(leg.contacts for leg in self.legs),
            "mean_error_m": float(errors.mean()),
            "max_error_m": float(errors.max()),
            "odometry_error_m": float(drifts.mean()),
            "path_m": sum(leg.path_m for leg in self.legs),
            "steps": len(errors) - 1,
            "steps_per_second": self.steps_per_second,
        }


def tour(
    scene: Any = EnvSettings.scene,
    goals: int = DEMO_GOALS,
    seed: int = TrialSettings.seed,
    progress: Progress = silent,
    **options: Any,
) -> Tour:
    """Drive to one goal after another. `options` go to the environment."""
    require_count("goals", goals, 1, MAX_DEMO_GOALS)
    require_count("seed", seed, 0)
    with closing(SpinNavEnv(scene, **options)) as env:
        with local_processes(1) as workers:
            rehearsal = workers.submit(_rehearse, seed)
            prepare_map(env, progress)
            rehearsal.result()
        progress("goals", 0, goals)
        observation, info = env.reset(seed=seed)
        controller, recording = Controller(env.site.scene), Recording(env)
        recording.add(info)
        # Loading or compiling the controller and the global search is no part of the rate.
        controller(observation)
        env.map.locate(env.frame.rgb)
        legs, places, seconds = [], [], []
        for number in range(goals):
            if number:
                observation, _ = env.reset(options={"continue": True})
            infos, began = [], time.perf_counter()
            for _, step_info in drive(env, controller, observation):
                seconds.append(time.perf_counter() - began)
                infos.append(step_info)
                recording.add(step_info)
                began = time.perf_counter()
            legs.append(Episode.score(number, env, infos))
            places.append(env.task.goal)
            progress("goals", number + 1, goals)
        timed = seconds[1:] or seconds  # The first step compiles the rest.
        return Tour(recording, legs, np.array(places), env.settings.people, len(timed) / sum(timed))


def _rehearse(seed: int) -> None:
    """One step with no camera. On a first run, another core thus compiles it while the map is built."""
    with closing(SpinNavEnv(pose_source="truth")) as env:
        next(drive(env, Controller(env.scene), env.reset(seed=seed)[0]))


def run_demo(out: StrPath, **options: Any) -> dict[str, Any]:
    """Make a `tour` with these options, write its report and metrics into `out`, and return the metrics."""
    check_outputs(out, OUTPUTS)
    result = tour(**options)
    contents = demo_report(result), json.dumps(result.metrics, indent=2)
    write_outputs(out, dict(zip(OUTPUTS, contents, strict=True)))
    return result.metrics
