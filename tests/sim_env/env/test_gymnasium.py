"""The environment as Gymnasium and its neighbours use it."""

import gc
import json
import multiprocessing
import pickle
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

from sim_env.bullet import library
from sim_env.env.settings import OBSERVATIONS

ID = "sim_env:SpinNav-v0"
ACTIONS = np.random.default_rng(0).uniform((0, -1), (1, 1), (25, 2)).astype(np.float32)


def rollout(env, seed=7):
    return [env.reset(seed=seed), *(env.step(action) for action in ACTIONS)]


def open_clients():
    return sum(map(library().isConnected, range(1024)))


@pytest.mark.parametrize("options", [{}, {"observations": OBSERVATIONS, "start": "unknown", "people": 0}])
def test_check_env_passes_without_a_warning(make, options):
    check_env(make(render_mode="rgb_array", **options).unwrapped)


def test_the_same_seed_gives_the_same_bytes_fresh_or_after_a_crash(make):
    rig = {"effects": {"noise": 3, "exposure_drift": 0.1, "motion_blur": 0.01}}
    options = {"observations": OBSERVATIONS, "light_change": 0.5, "carry_probability": 0.5, "rig": rig}
    fresh, used = rollout(make(**options)), make(**options)
    used.reset(seed=1, options={"start": (3, 1.5, -1.2), "goal": (2, 8)})
    while not used.step((1, 0))[-1]["contact"]:
        pass
    assert data_equivalence(rollout(used), fresh, exact=True)
    assert not data_equivalence(rollout(used, 8), fresh, exact=True)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("context", ["sync", "fork", "spawn"])
def test_vector_environments_give_the_bytes_of_single_ones(make, context):
    threads = threading.active_count()
    alone = rollout(make(observations=OBSERVATIONS), 8)
    assert threading.active_count() == threads, "a pool that outlives a call would hang forked workers"
    mode = {} if context == "sync" else {"vectorization_mode": "async", "vector_kwargs": {"context": context}}
    wrappers = [gymnasium.wrappers.RecordEpisodeStatistics]
    envs = gymnasium.make_vec(ID, 2, wrappers=wrappers, observations=OBSERVATIONS, **mode)
    together = [envs.reset(seed=7), *(envs.step(np.stack([-action, action])) for action in ACTIONS)]
    envs.close()
    for one, both in zip(alone, together, strict=True):
        for part in (0, -1):
            assert all(np.array_equal(value, both[part][name][1]) for name, value in one[part].items())


def test_a_daemon_worker_builds_a_missing_map(tmp_path, monkeypatch):
    monkeypatch.setenv("SPINSPACE_CACHE", str(tmp_path))
    envs = gymnasium.make_vec(ID, 2, "async", {"context": "fork"}, survey_spacing=1.0)
    info = envs.reset(seed=0)[1]
    envs.close()
    assert np.abs(info["estimated_pose"] - info["true_pose"])[:, :2].max() < 0.5
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("people", [0, 4])
def test_infos_keep_their_keys_and_types_and_are_finite(make, people):
    steps = rollout(make(people=people))
    kinds = [{name: type(value) for name, value in step[-1].items()} for step in steps]
    assert all(kind == kinds[0] for kind in kinds)
    assert {name for name, kind in kinds[0].items() if kind not in (float, bool, np.ndarray)} == {
        "scene_index"
    }
    assert all(np.isfinite(value).all() for step in steps for value in step[-1].values())
    assert [type(value) for value in steps[-1][1:4]] == [float, bool, bool]


def test_an_environment_is_rebuilt_from_json_or_a_pickle(make):
    env = make(scene=["lab"], rig={"width": 64}, pose_source="noisy_truth", observations=["goal", "panorama"])
    rebuilt = gymnasium.make(EnvSpec.from_json(json.dumps(json.loads(env.spec.to_json()))))
    copied = pickle.loads(pickle.dumps(env.unwrapped))
    gc.collect()  # The temporary environment of unpickling goes, and must not take the client with it.
    expected = rollout(env)
    assert data_equivalence(rollout(rebuilt), expected, exact=True)
    assert data_equivalence(rollout(copied), expected, exact=True)


def test_environments_are_independent_and_leave_no_client(make):
    gc.collect()
    clients = open_clients()
    first = gymnasium.make(ID, pose_source="truth")
    expected = rollout(first)
    first.close()
    second = gymnasium.make(ID, pose_source="truth")
    first.close()
    del first
    assert data_equivalence(rollout(second), expected, exact=True)
    del second
    gc.collect()
    with pytest.raises(ValueError, match="holds at most") as kept:
        make(people=400)
    assert kept.traceback
    assert open_clients() == clients


def test_making_and_stepping_prints_nothing():
    code = f"import gymnasium; env = gymnasium.make({ID!r}); env.reset(); env.step((1, 0)); env.close()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_rendering_shows_the_panorama_and_changes_no_later_step(make):
    quiet, watched = (make(pose_source="noisy_truth", render_mode="rgb_array") for _ in range(2))
    watched.reset(seed=7)
    for action, expected in zip(ACTIONS[:3], rollout(quiet)[1:], strict=False):
        picture = watched.render()
        assert np.array_equal(picture[:160:4, ::4], watched.unwrapped.frame.rgb)
        assert (picture[160:] == (31, 111, 235)).all(axis=2).sum() > 50, "the robot is on the plan"
        assert data_equivalence(watched.step(action), expected, exact=True)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_stable_baselines_checks_it_and_steps_it_in_workers(make, start_method):
    pytest.importorskip("stable_baselines3")
    from stable_baselines3.common import env_checker, env_util, vec_env

    env = make(observations=OBSERVATIONS)
    env_checker.check_env(env)
    assert not hasattr(env.unwrapped, "compute_reward")
    expected = rollout(env)[1]
    envs = env_util.make_vec_env(
        ID, 1, 7, vec_env_cls=vec_env.SubprocVecEnv, vec_env_kwargs={"start_method": start_method}
    )
    envs.reset()
    _, _, _, (info,) = envs.step(ACTIONS[:1])
    envs.close()
    assert np.array_equal(info["estimated_pose"], expected[-1]["estimated_pose"])
    assert info["is_success"] is False


def test_resets_and_lifetimes_leave_nothing_behind():
    def live(resets):
        with gymnasium.make(ID, pose_source="truth") as env:
            blocks = []
            for seed in range(resets):
                env.reset(seed=seed)
                env.step((1, 0))
                blocks.append((sys.getallocatedblocks(), env.unwrapped.world.client.getNumBodies()))
        gc.collect()
        return np.array(blocks), sys.getallocatedblocks()

    during, before = live(300)
    assert np.ptp(during[:, 1]) == 0, "a reset must load no shape, since PyBullet frees none"
    assert during[-1, 0] - during[150, 0] < 2000
    assert [live(1)[1] for _ in range(5)][-1] - before < 1000
