"""The simulation: a PyBullet world, its camera, the Gymnasium environment, datasets and evaluation."""

import gymnasium
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# `gymnasium.make("sim_env:SpinNav-v0")` only imports this package, so the id must be known by then.
gymnasium.register("SpinNav-v0", entry_point="sim_env.env.spin_nav:SpinNavEnv")
