"""A panorama made ready for locating."""

from functools import cached_property

import numpy as np

from ..surface.layers import MASKED, halve, layers_of
from ..surface.match import pack


class Query:
    """The layers of a checked panorama, packed for the kernels. It holds none of the caller's arrays."""

    def __init__(
        self, image: np.ndarray, mask: np.ndarray | None, size: tuple[int, int], in_colour: bool
    ) -> None:
        self.shape, self.mask = image.shape[:2], None if mask is None else mask.copy()
        self.in_colour = in_colour and image.ndim == 3
        self.layers = layers_of(image, self.mask, size)
        # An enlarged image holds less than its pixels suggest.
        self.variance_scale = max(size[1] / image.shape[1], 1) ** 1.25
        self.fine = pack(self.layers.brightness)

    @cached_property
    def coarse(self) -> np.ndarray:
        return pack(halve(self.layers.brightness))

    @property
    def colour(self) -> np.ndarray:
        """The colour layer, or an empty one where the image or the map is grey."""
        return self.layers.colour if self.in_colour else self.layers.colour[:0]

    def is_blank(self) -> bool:
        """Whether it shows nothing but sensor noise, as with the lens covered or the lights off."""
        half = halve(self.layers.brightness)
        usable = half[half != MASKED]
        return not len(usable) or bool(usable.std() < 2.5)
