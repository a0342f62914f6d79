"""What a map keeps of its survey, and how it grows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..floor import FloorGrid
from ..jit import on_all_cores
from ..panorama import check_mask, check_panorama
from ..pose import finite_array
from .layers import MASKED, filled, halve, layers_of, working_shape
from .links import linked_neighbours
from .mounting import Mounting, find_mounting
from .neighbours import choose_partners, survey_spacing
from .parallax import coarsen, find_planes
from .regions import BRIGHTNESS_STEP, COLOUR_STEP, Coded, Region, split_into_regions
from .vehicle import vehicle_patches
from .views import Level, Views
from .warp import AREA, from_patches, to_patches

MAX_PLACES = 100_000
MAX_SPAN_M = 100_000.0


def check_poses(given: ArrayLike) -> np.ndarray:
    poses = finite_array("poses", given, (None, 3))
    if not 0 < len(poses) <= MAX_PLACES:
        raise InputError(f"a map holds from 1 to {MAX_PLACES:,} places, not {len(poses):,}")
    if abs(poses).max() > 1e9 or np.ptp(poses[:, :2], axis=0).max() > MAX_SPAN_M:
        raise InputError(
            f"the poses span more than {MAX_SPAN_M / 1000:g} km or lie far beyond it: they must be in metres"
        )
    return poses


@dataclass(frozen=True, eq=False)
class Survey:
    """All that a map file holds about the places."""

    shape: tuple[int, int]  # of the images that were given
    size: tuple[int, int]  # of the views that are kept
    in_colour: bool
    mounting: Mounting
    floor: FloorGrid | None
    poses: np.ndarray  # (P, 3)
    regions: tuple[Region, ...]
    planes: np.ndarray  # (P, 4, patches) uint8
    masked: np.ndarray  # (P, h w / 8) uint8: a bit for each pixel of a view, set where it is masked

    @classmethod
    def empty(cls, first_image: np.ndarray, horizon: float, floor: FloorGrid | None) -> Self:
        shape = first_image.shape[:2]
        size = working_shape(shape)
        pixels = size[0] * size[1]
        planes, masked = np.empty((0, 4, pixels // AREA), np.uint8), np.empty((0, pixels // 8), np.uint8)
        return cls(
            shape,
            size,
            first_image.ndim == 3,
            Mounting(0.0, horizon),
            floor,
            np.empty((0, 3)),
            (),
            planes,
            masked,
        )

    def grown(
        self, images: Iterable[np.ndarray], poses: np.ndarray, masks: Iterable[np.ndarray] | None
    ) -> Self:
        """The survey with more places. They form regions of their own, so the old views lose nothing."""
        old, everywhere = len(self.poses), np.concatenate([self.poses, poses])
        check_poses(everywhere)
        patches, colour = self._decode(len(everywhere))
        self._read(images, masks, patches[old:], colour[old:])
        # The old views show the vehicle as patches that are masked in all of them.
        vehicle = vehicle_patches(patches[old:], poses) | (old > 0) & ~patches[:old].any(axis=(0, 1))
        patches[old:, :, vehicle] = MASKED
        xy = everywhere[:, :2]
        partners = choose_partners(xy, self.floor)
        planes = np.concatenate([self.planes, np.empty((len(poses), *self.planes.shape[1:]), np.uint8)])
        level = Level(patches, planes, self.mounting.grid(self.size), self.size[1])
        mounting = self.mounting
        if len(poses) >= old:
            mounting = find_mounting(level, everywhere, partners, mounting)
        level = level._replace(grid=mounting.grid(self.size))

        def measure(place: int) -> None:
            planes[place] = find_planes(level, everywhere, place, partners[place])[0]

        changed = (np.arange(len(xy)) >= old) | (partners >= old).any(axis=1) | (mounting != self.mounting)
        on_all_cores(measure, np.flatnonzero(changed).tolist())
        masked = np.concatenate([self.masked, np.empty((len(poses), self.masked.shape[1]), np.uint8)])

        def encode(places: np.ndarray) -> Region:
            brightness = from_patches(patches[places], level.width)
            masked[places] = np.packbits(brightness.reshape(len(places), -1) == MASKED, axis=1)
            return Region(
                places, Coded.of(filled(brightness), BRIGHTNESS_STEP), Coded.of(colour[places], COLOUR_STEP)
            )

        regions = (*self.regions, *on_all_cores(encode, split_into_regions(xy, np.arange(old, len(xy)))))
        return replace(
            self, mounting=mounting, poses=everywhere, regions=regions, planes=planes, masked=masked
        )

    def views(self) -> Views:
        """The views, reconstructed from their eigenspaces and laid out for the kernels."""
        count, (height, width) = len(self.poses), self.size
        patches, colour = self._decode(count)
        small_patches = np.empty((count, AREA, patches.shape[2] // 4), np.uint8)
        small_planes = np.empty((count, 4, patches.shape[2] // 4), np.uint8)
        for places in (region.places for region in self.regions):
            small_patches[places] = to_patches(
                np.array([halve(view) for view in from_patches(patches[places], width)])
            )
            small_planes[places] = coarsen(self.planes[places], width)
        fine = Level(patches, self.planes, self.mounting.grid(self.size), width)
        coarse = Level(small_patches, small_planes, self.mounting.grid((height // 2, width // 2)), width // 2)
        poses = self.poses
        return Views(
            poses, fine, coarse, colour, linked_neighbours(coarse, poses), survey_spacing(poses[:, :2])
        )

    def _decode(self, room: int) -> tuple[np.ndarray, np.ndarray]:
        """The patches and the colour of every place, in arrays with room for this many."""
        height, width = self.size
        patches = np.empty((room, AREA, height * width // AREA), np.uint8)
        colour = np.empty((room, height // 2, width // 2, 2), np.uint8)

        def decode(region: Region) -> None:
            brightness = region.brightness.images(len(region.places), self.size)
            brightness[np.unpackbits(self.masked[region.places], axis=1).reshape(brightness.shape) > 0] = (
                MASKED
            )
            patches[region.places] = to_patches(brightness)
            colour[region.places] = region.colour.images(len(region.places), colour.shape[1:])

        on_all_cores(decode, self.regions)
        return patches, colour

    def _read(
        self,
        images: Iterable[np.ndarray],
        masks: Iterable[np.ndarray] | None,
        patches: np.ndarray,
        colour: np.ndarray,
    ) -> None:
        """Take the images one at a time, so that a stream never has to be held whole."""
        mask_stream = repeat(None) if masks is None else iter(masks)
        count = 0
        for count, given in enumerate(images, 1):
            if count > len(patches):
                raise InputError(f"the counts differ: there are more images than the {len(patches)} poses")
            mask = next(mask_stream, None)
            try:
                image = check_panorama(given, self.shape)
                if (image.ndim == 3) != self.in_colour:
                    raise InputError("grey and colour images are mixed")
                if masks is not None and mask is None:
                    raise InputError("the counts differ: there are fewer masks than images")
                layers = layers_of(image, None if mask is None else check_mask(mask, self.shape), self.size)
            except InputError as error:
                raise InputError(f"survey image {count - 1}: {error}") from None
            patches[count - 1], colour[count - 1] = to_patches(layers.brightness), layers.colour
        if count < len(patches):
            raise InputError(f"the counts differ: there are {count} images and {len(patches)} poses")
