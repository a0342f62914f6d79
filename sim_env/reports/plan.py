"""The floor plan that paths and errors are drawn on."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from scenes import Scene

_GAMMA = 0.6  # It lightens floors and furniture more than the dark walls.


def pale_plan(scene: "Scene") -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """The top view, faded so that lines show on it, and its `(x_min, x_max, y_min, y_max)`."""
    from scenes.pictures import top_view

    image, extent = top_view(scene)
    return (255 * (image / 255) ** _GAMMA).astype(np.uint8), extent


def draw_plan(axes: "Axes", scene: "Scene") -> None:
    """Draw the scene from above, to scale and in metres, under whatever else is on the axes."""
    image, extent = pale_plan(scene)
    axes.imshow(image, extent=extent, zorder=0)
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel="x (m)", ylabel="y (m)")
    axes.grid(False)
