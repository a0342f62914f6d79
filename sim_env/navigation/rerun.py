"""The command that runs one episode of a test again."""

import os
import shlex
from numbers import Real
from typing import Any

from .runner import Setup


def rerun_command(setup: Setup, source: str, number: int) -> str:
    """A shell command, or a Python call if the test was given objects that a command cannot name."""
    options = dict(setup.options)
    scene = options.pop("scene")
    options |= options.pop("scene_options", {}) | {
        "policy": setup.policy,
        "pose_source": setup.sources[source],
    }
    options |= {"seed": setup.seed, "first_episode": number, "episodes": 1, "out": f"episode-{number}"}
    scenes = [_word(each) for each in (scene if isinstance(scene, list | tuple) else [scene])]
    flags = {name: _word(value) for name, value in options.items() if value is not None}
    if None in (*scenes, *flags.values()):
        return f"sim_env.navigate(..., first_episode={number}, episodes=1)  # The other arguments as before."
    words = [f"./{name}" if str(name).startswith("-") else name for name in scenes]
    for name, value in flags.items():
        words += f"--{name.replace('_', '-')}", value
    return shlex.join(["spinspace", "navigate", *map(str, words)])


def _word(value: Any) -> str | None:
    if isinstance(value, list | tuple) and all(isinstance(each, str | Real) for each in value):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, str | Real | os.PathLike) else None
