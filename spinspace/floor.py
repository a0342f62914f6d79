"""An occupancy grid of the floor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError


@dataclass(frozen=True, eq=False)
class FloorGrid:
    """Square cells of floor. `free[row, column]` is True where nothing stands; rows run along +y.

    `origin` is the outer corner of cell (0, 0), and `resolution` is a cell's side, in metres.
    """

    free: np.ndarray
    origin: tuple[float, float]
    resolution: float

    def __post_init__(self) -> None:
        if not isinstance(self.free, np.ndarray) or self.free.ndim != 2 or self.free.dtype != bool:
            raise InputError("a floor grid's cells must be a two-dimensional array of bool")
        if not self.free.size:
            raise InputError("a floor grid has no cells")
        if not (all(abs(value) <= 1e9 for value in self.origin) and 1e-3 <= self.resolution <= 1e3):
            raise InputError("a floor grid needs an origin within 1e9 m, and a resolution from 1 mm to 1 km")

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """`(x_min, x_max, y_min, y_max)` of the whole grid."""
        (x, y), (rows, columns) = self.origin, self.free.shape
        return x, x + columns * self.resolution, y, y + rows * self.resolution

    @cached_property
    def clearance(self) -> np.ndarray:
        """Metres from each cell's centre to the edge of the nearest blocked cell, `float32`."""
        from scipy import ndimage

        cells = ndimage.distance_transform_edt(np.pad(self.free, 1))[1:-1, 1:-1]
        return (np.maximum(cells - 0.5, 0) * self.resolution).astype(np.float32)

    def cells(self, xy: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of the points `(..., 2)`. They may lie outside the grid."""
        index = np.floor((np.asarray(xy, dtype=np.float64) - self.origin) / self.resolution).astype(np.int64)
        return index[..., 1], index[..., 0]

    def centres(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """The points `(..., 2)` in the middle of these cells."""
        return (
            np.stack([np.asarray(columns), np.asarray(rows)], axis=-1) + 0.5
        ) * self.resolution + self.origin

    def is_free(self, xy: ArrayLike) -> np.ndarray:
        """Which of the points `(..., 2)` lie on free cells."""
        rows, columns = self.cells(xy)
        height, width = self.free.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return inside & self.free[rows % height, columns % width]

    def in_sight(self, starts: ArrayLike, ends: ArrayLike) -> np.ndarray:
        """Which straight lines between points `(..., 2)` cross only free cells."""
        starts = np.asarray(starts, dtype=np.float64)
        lines = np.asarray(ends) - starts
        # Two samples a cell, so that a wall one cell thick is not stepped over.
        samples = int(2 * np.linalg.norm(lines, axis=-1).max(initial=0) / self.resolution) + 2
        along = np.linspace(0, 1, samples)[:, None]
        return np.asarray(self.is_free(starts[..., None, :] + along * lines[..., None, :]).all(axis=-1))
