"""Buildings made in code: `lab`, `hall`, `apartment:N` and `office:N`."""

from dataclasses import dataclass

import numpy as np

from ..light import LightMap
from ..lighting import light_map
from ..mesh import Mesh
from .lab import lab
from .room import Room
from .sketch import Sketch


@dataclass(frozen=True, eq=False)
class Building:
    """An upright mesh with its floor at z = 0. The columns of `lamps` are those of `scenes.lighting`."""

    mesh: Mesh
    light: LightMap
    lamps: np.ndarray
    rooms: tuple[Room, ...]


def building(name: str) -> Building | None:
    """The building of this name, or None if the name is not of a built-in kind."""
    if name != "lab":
        return None
    sketch = Sketch(np.random.default_rng(0))
    rooms = lab(sketch)
    mesh, lamps = sketch.mesh(), np.array(sketch.lamps)
    return Building(mesh, light_map(mesh, lamps), lamps, tuple(rooms))
