"""`renderer="pybullet"`: the same frames from PyBullet's own camera, as a check on ours."""

from .scene_world import SceneWorld
from .world import BulletWorld

__all__ = ["BulletWorld", "SceneWorld"]
