"""The light that reaches each pixel from one viewpoint, by our own renderer."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from spinspace.optics.mirror import Rays

from .render.geometry import clear, place
from .render.model import Layer
from .render.raster import draw
from .render.shade import Light, shade
from .render.sight import Sight, cylinder_sight, traced_sight
from .render.trace import trace
from .rig import Rig
from .simd import kernel


class Stage(NamedTuple):
    """What there is to see."""

    scene: Layer
    bodies: Layer
    light: Light


class Exposure(Protocol):
    """Renders `(H, W, 4)` floats, as in `Sight.image`. A view is a rotation by rows, and then a position."""

    symmetric: bool  # Whether turning by a column only rolls the image.

    def __call__(self, stage: Stage, view: np.ndarray) -> np.ndarray: ...


@kernel
def _draw_all(sight: Sight, stage: Stage, view: Any) -> None:
    clear(sight)
    for number in range(2):
        layer = stage.bodies if number else stage.scene
        place(layer, view)
        draw(sight, layer, number)
    for number in range(2):
        shade(sight, stage.bodies if number else stage.scene, number, stage.light, view)


def _trace_all(sight: Sight, stage: Stage, view: np.ndarray) -> None:
    clear(sight)
    for number, layer in enumerate(stage[:2]):
        place(layer, view)
        trace(sight, layer, number)
    for number, layer in enumerate(stage[:2]):
        shade(sight, layer, number, stage.light, view)


class NumbaExposure:
    """Draws a cylinder, and traces any other rays. `make_sight(cells, antialiased)` gives them."""

    def __init__(self, make_sight: Callable[[int, bool], Sight], samples: int, cells: int) -> None:
        self._sight, self._cells = make_sight(cells, samples > 1), cells
        # Pixels that are split into cells need one more ray, at their centre, for range and labels.
        self._centres = make_sight(1, False) if cells > 1 else None
        self.symmetric = len(self._sight.cylinder) > 0
        self._render = _draw_all if self.symmetric else _trace_all

    def __copy__(self) -> Self:
        """The same exposure with buffers of its own, for another thread."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _sight=self._sight.private())
        twin._centres = self._centres and self._centres.private()
        return twin

    def __call__(self, stage: Stage, view: np.ndarray) -> np.ndarray:
        self._render(self._sight, stage, view)
        if self._centres is None:
            return self._sight.image
        self._render(self._centres, stage, view)
        image, cells = self._centres.image, self._cells
        fine = self._sight.image
        image[..., :3] = (
            sum(fine[y::cells, x::cells, :3] for y in range(cells) for x in range(cells)) / cells**2
        )
        return image


def panorama_exposure(rig: Rig) -> NumbaExposure:
    """A central mirror's unwrapped ring is a cylinder, so only other mirrors need tracing."""
    optics = rig.optics

    def make_sight(cells: int, antialiased: bool) -> Sight:
        if optics.mirror is None or optics.mirror.central:
            return cylinder_sight(optics, cells, antialiased)
        corners = optics.rays(2 * cells)
        return traced_sight(optics.rays(cells), corners.directions, antialiased)

    return NumbaExposure(make_sight, rig.samples, rig.cells)


def ring_exposure(centres: Rays, corners: np.ndarray, samples: int) -> NumbaExposure:
    return NumbaExposure(lambda _, antialiased: traced_sight(centres, corners, antialiased), samples, 1)
