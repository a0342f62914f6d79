import json
import runpy
from pathlib import Path

import pytest

import sim_env

SCRIPT = Path(__file__).parents[2] / "scripts/train_ppo.py"


def test_a_short_run_learns_and_saves_the_policy_that_it_tested(tmp_path, capsys):
    baselines = pytest.importorskip("stable_baselines3")
    script = runpy.run_path(str(SCRIPT))
    script["main"](pose_source="noisy_truth", people=0, steps=25_000, episodes=10, out=tmp_path)
    result = json.loads(capsys.readouterr().out)
    assert result["success_rate"] >= 0.3  # An untrained policy reaches no goal.

    policy = script["LearnedPolicy"](baselines.PPO.load(tmp_path / "model.zip"))
    again = sim_env.navigate(policy=policy, pose_source="noisy_truth", people=0, episodes=10)
    assert again.spl == result["spl"]
