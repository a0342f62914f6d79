"""How brightly each spot of the floor plan is lit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class LightMap:
    """Gains that multiply the colour of whatever stands over each cell; rows run along +y.

    `origin` is the outer corner of cell (0, 0). Past the edges, the nearest cell holds.
    """

    gain: np.ndarray  # (rows, columns, 3) float32, from 0 to 2, where 1 changes nothing
    origin: tuple[float, float]
    resolution: float
