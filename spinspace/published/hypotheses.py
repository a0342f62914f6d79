"""The papers' robust method: hypotheses from random subsets of pixels, alpha-trimming, and selection.

Each hypothesis minimises `E(r) = sum over the subset r of (x - sum_j q_j e_j)^2`. Two things differ from the
papers, which name the first as future work. Pixels are drawn and trimmed by whole columns, each with its
own offset, since columns are what occluders cover. And the coefficients q are sought on the hypersurface
rather than anywhere: left free, they bend to an occluder, and the pose is metres off.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import f32, kernel
from ..prior import Prior
from ..surface.neighbours import spread_out
from .hypersurface import Hypersurface, peak_between

_HYPOTHESES = 128
_RUNS_A_SUBSET, _RUN_LENGTH = 6, 2
_ALPHA, _TRIMMINGS = 0.3, 2
_MARGIN = 1.3  # a column is compatible if its error is under this many times the eigenspace's own
_FIRST_NODE_SPACING_M = 0.15
_NODES_A_BATCH, _NODES_KEPT = 128, 300


class Hypotheses(NamedTuple):
    rows: np.ndarray  # (n,) which row of the error table each one is
    errors: np.ndarray  # (n, columns)


def locate_by_hypotheses(
    surface: Hypersurface, image: np.ndarray, usable: np.ndarray, prior: Prior | None
) -> tuple[np.ndarray, np.ndarray]:
    """The selected pose of a normalised image, and which of its double columns are compatible with it."""
    width, margin = image.shape[1], _MARGIN * surface.misfit
    rows = (usable.sum(axis=1) > 0) | ~usable.any()
    seen = usable.reshape(-1, width // 2, 2).sum(axis=(0, 2)) > 0
    # Drawn afresh from one seed, so that the same image always gives the same answer.
    subsets = random_subsets(np.random.default_rng(0), seen)
    allowed = np.arange(len(surface.xy)) if prior is None else prior.admits(surface.xy)
    spins = (
        np.ones(width, bool) if prior is None else prior.admits_headings(np.arange(width) * math.tau / width)
    )

    def table_of(nodes: np.ndarray) -> np.ndarray:
        return _error_table(surface, nodes, image, rows, spins)

    nodes = allowed[spread_out(surface.xy[allowed], _FIRST_NODE_SPACING_M)]
    batches = np.array_split(nodes, math.ceil(len(nodes) / _NODES_A_BATCH))
    sums = np.concatenate(
        [(table_of(batch) @ subsets.T).reshape(len(batch), width, -1).min(axis=1) for batch in batches]
    )
    nodes = nodes[np.argsort((sums / (sums.min(axis=0) + 1e-9)).min(axis=1))[:_NODES_KEPT]]
    table = table_of(nodes)
    for _ in range(_TRIMMINGS):
        subsets = alpha_trim(_solve(table, subsets).errors, subsets)
    found = _solve(table, _compatible(_solve(table, subsets).errors, seen, margin))
    best = select(found.errors[:, seen], margin)

    compatible = _compatible(found.errors[best, None], seen, margin)[0]
    near = (
        np.hypot(*(surface.xy[allowed] - surface.xy[nodes[found.rows[best] // width]]).T)
        < 2 * _FIRST_NODE_SPACING_M
    )
    sums = (table_of(allowed[near]) @ compatible).reshape(-1, width)
    node = sums.min(axis=1).argmin()
    yaw = peak_between(-sums[node, None], sums[node, None].argmin(axis=1))[0] * math.tau / width
    return np.append(surface.xy[allowed[near][node]], yaw), compatible > 0


def random_subsets(rng: np.random.Generator, seen: np.ndarray) -> np.ndarray:
    """`(hypotheses, columns)` of 0 and 1: each subset is a few short runs of the columns that are seen."""
    starts = rng.choice(np.flatnonzero(seen) if seen.any() else [0], (_HYPOTHESES, _RUNS_A_SUBSET, 1))
    subsets = np.zeros((_HYPOTHESES, len(seen)), np.float32)
    subsets[np.arange(_HYPOTHESES)[:, None, None], (starts + np.arange(_RUN_LENGTH)) % len(seen)] = 1
    return subsets * seen


def alpha_trim(errors: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """Drop from each subset the share alpha of it that has the largest errors."""
    ranks = np.where(subsets > 0, errors, np.inf).argsort(axis=1).argsort(axis=1)
    return subsets * (ranks < (1 - _ALPHA) * subsets.sum(axis=1, keepdims=True))


def select(errors: np.ndarray, margin: float) -> int:
    """Selection by description length: the most of `K1 compatible - K2 their error - K3 coefficients`.

    With K1 = 1 and K2 = 1 / margin, a column at the margin saves nothing. All hypotheses have the same
    number of coefficients, so the last term decides nothing.
    """
    compatible = errors < margin
    return int((compatible.sum(axis=1) - (errors * compatible).sum(axis=1) / margin).argmax())


def _solve(table: np.ndarray, subsets: np.ndarray) -> Hypotheses:
    rows = (subsets @ table.T).argmin(axis=1)
    return Hypotheses(rows, table[rows])


def _compatible(errors: np.ndarray, seen: np.ndarray, margin: float) -> np.ndarray:
    """The columns within the margin, or else the best fifth, so that a subset is never empty."""
    fifth = np.sort(np.where(seen, errors, np.inf), axis=1)[:, seen.sum() // 5, None]
    return (seen & (errors <= np.maximum(margin, fifth))).astype(np.float32)


def _error_table(
    surface: Hypersurface, nodes: np.ndarray, image: np.ndarray, rows: np.ndarray, spins: np.ndarray
) -> np.ndarray:
    """`(nodes x spins, columns)`: the mean squared error of each double column, at each pose."""
    predicted = _about_column_means(surface.images_at(nodes)[:, rows])
    table = _errors(predicted, np.ascontiguousarray(_about_column_means(image[rows])[:, ::2]))
    table[:, ~spins] = 1e3
    return table.reshape(-1, table.shape[2])


def _about_column_means(images: np.ndarray) -> np.ndarray:
    """Each column averaged with the next, and with its mean taken off."""
    pairs = (images + np.roll(images, -1, axis=-1)).astype(np.float32) / np.float32(2)
    return np.ascontiguousarray(pairs - pairs.mean(axis=-2, keepdims=True))


@kernel
def _errors(predicted: np.ndarray, columns: np.ndarray) -> np.ndarray:
    count, height, width = predicted.shape
    table = np.empty((count, width, width // 2), np.float32)
    # Backwards and twice over, so that the spins of one column lie side by side.
    unrolled, sums = np.empty((height, 2 * width), np.float32), np.empty(width, np.float32)
    for node in range(count):
        for row in range(height):
            for j in range(width):
                unrolled[row, j] = unrolled[row, j + width] = predicted[node, row, width - 1 - j]
        for column in range(width // 2):
            sums[:] = 0
            for row in range(height):
                spun, value = unrolled[row, width - 1 - 2 * column :], columns[row, column]
                for spin in range(width):
                    sums[spin] += (spun[spin] - value) ** 2
            for spin in range(width):
                table[node, spin, column] = sums[spin] / f32(height)
    return table
