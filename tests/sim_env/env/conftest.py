import gymnasium
import pytest


@pytest.fixture
def make():
    """Make environments that are closed when the test ends."""
    made = []

    def make_one(**options):
        made.append(gymnasium.make("sim_env:SpinNav-v0", **options))
        return made[-1]

    yield make_one
    for env in made:
        env.close()
