import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("SPINSPACE_REAL_DATA", ROOT.parent / "shared"))

# Tests stay out of the user's own cache, yet share prepared scenes and maps between runs.
os.environ.setdefault("SPINSPACE_CACHE", str(ROOT / ".test_cache"))
# The test processes fill the cores already, and idle BLAS threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not (REAL_DATA / "meshes").is_dir():
        pytest.skip("the real meshes and photos are absent")


@pytest.fixture(scope="session")
def real_data():
    return REAL_DATA


@pytest.fixture(scope="session")
def lab():
    import scenes

    return scenes.load("lab")


@pytest.fixture
def command(capfd):
    """Run the `spinspace` command in process; the result has `code`, `out`, `err` and `json()`."""
    from sim_env.commands import main

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=lambda: json.loads(out))

    return run
