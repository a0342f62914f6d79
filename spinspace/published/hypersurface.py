"""One eigenspace for the whole survey, its hypersurface, and the search for the nearest point on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..eigenspace import Eigenspace
from ..floor import FloorGrid
from ..prior import Prior
from ..surface.layers import DARK, filled, halve
from ..surface.views import Views
from ..surface.warp import from_patches
from .interpolation import interpolate

COMPONENTS = 100
_SPINS = 120
_MODULUS_SHORTLIST = 400


def normalized(brightness: np.ndarray) -> np.ndarray:
    """A view at half its size, as log brightness about its mean, so that gain does not matter."""
    image = np.log(filled(halve(brightness)) + DARK)
    return image - image.mean()


@dataclass(frozen=True, eq=False)
class Hypersurface:
    space: Eigenspace
    xy: np.ndarray  # (N, 2) nodes
    coefficients: np.ndarray  # (N, n) complex, facing along +x
    misfit: float  # the variance of a pixel that the eigenspace leaves unexplained

    @classmethod
    def of_views(cls, views: Views, floor: FloorGrid | None, components: int) -> Self:
        def images() -> Iterator[np.ndarray]:
            return (normalized(from_patches(patches, views.fine.width)) for patches in views.fine.patches)

        whole = Eigenspace.fit(images(), components=None)
        space = whole.leading(components)
        facing_x = space.turn(np.array([space.project(image) for image in images()]), -views.poses[:, 2])
        left_out = (whole.eigenvalues * (1 + whole.paired))[components:].sum() / math.prod(space.shape)
        return cls(
            space,
            *interpolate(views.poses[:, :2], facing_x.astype(np.complex64), views.neighbours, floor),
            left_out + 1e-5,
        )

    def nearest(self, coefficients: np.ndarray, prior: Prior | None) -> np.ndarray:
        """The pose whose coefficients are nearest to these, by the two-step search.

        Spinning leaves a coefficient's modulus as it is, so the moduli pick a shortlist at any heading.
        Only that is then tried at every spin.
        """
        nodes = np.arange(len(self.xy)) if prior is None else prior.admits(self.xy)
        weights = 1 + self.space.paired
        if len(nodes) > _MODULUS_SHORTLIST:
            moduli = self._moduli if prior is None else self._moduli[nodes]
            apart = np.square(moduli - abs(coefficients).astype(np.float32)) @ weights.astype(np.float32)
            nodes = nodes[np.argpartition(apart, _MODULUS_SHORTLIST)[:_MODULUS_SHORTLIST]]
        stored, spins = self.coefficients[nodes], np.arange(_SPINS) * (math.tau / _SPINS)
        products = (stored @ self.space.turn(weights * coefficients.conj(), spins).T).real
        best = (
            products if prior is None else np.where(prior.admits_headings(spins), products, -np.inf)
        ).argmax(axis=1)
        yaws = peak_between(products, best) * (math.tau / _SPINS)
        winner = (abs(self.space.turn(stored, yaws) - coefficients) ** 2 @ weights).argmin()
        return np.append(self.xy[nodes[winner]], yaws[winner])

    def images_at(self, nodes: np.ndarray) -> np.ndarray:
        """The reconstructions `(n, h, w)` at some nodes, facing along +x."""
        flat = self.space.real_coefficients(self.coefficients[nodes]).astype(np.float32) @ self._basis
        return flat.reshape(-1, *self.space.shape) + self.space.mean.astype(np.float32)

    @cached_property
    def _basis(self) -> np.ndarray:
        return self.space.real_basis().reshape(-1, math.prod(self.space.shape)).astype(np.float32)

    @cached_property
    def _moduli(self) -> np.ndarray:
        return abs(self.coefficients).astype(np.float32)


def peak_between(scores: np.ndarray, best: np.ndarray) -> np.ndarray:
    """For each row of circular `scores`, the top of the parabola through `best` and its neighbours."""
    before, here, after = (
        scores[np.arange(len(scores)), (best + step) % scores.shape[1]] for step in (-1, 0, 1)
    )
    return best + np.clip(0.5 * (after - before) / np.maximum(2 * here - before - after, 1e-12), -0.5, 0.5)
