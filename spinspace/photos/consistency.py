"""Catches headings in degrees or clockwise, and mirrored panoramas, by comparing neighbouring images.

Two panoramas taken near each other show the turn between them, as a shift, and the direction of travel,
as the bearing from which things spread apart. Each way of reading the table predicts both. The check
stops only where another reading agrees with the images far better than chance allows.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError
from ..panorama import grey

_COLUMNS, _ROWS = 128, 24
_PAIRS, _PARTNERS = 150, 3
_NEAR_METRES = 0.6
_PARALLAX = np.array((0.03, 0.07, 0.13, 0.2, 0.3, 0.42))
_BEARINGS = np.arange(24) * math.tau / 24
_TURN_SHARPNESS = 10.0
_CERTAIN, _LIKELY = 3.5, 2.0
_MIN_GAIN = 0.15


class Reading(NamedTuple):
    """How a table and its images are taken. The fields are named as the options that set them."""

    degrees: bool
    clockwise: bool
    mirrored: bool

    def radians(self, yaw: np.ndarray) -> np.ndarray:
        return (np.radians(yaw) if self.degrees else yaw) * (-1 if self.clockwise else 1)


class _Motions(NamedTuple):
    """Pairs of photos, the turn that their images show, and the bearing of travel in the first one."""

    first: np.ndarray
    second: np.ndarray
    turn: np.ndarray
    bearing: np.ndarray


def check_consistency(
    images: Sequence[np.ndarray], poses: np.ndarray, used: Reading, unit_stated: bool
) -> None:
    """Refuse if `images`, which were read as `used` says, contradict `poses`, whose yaw is the table's."""
    motions = _measure(images, _pairs(poses))
    units = [used.degrees] if unit_stated else [False, True]
    readings = [Reading(*options) for options in itertools.product(units, (False, True), (False, True))]
    scores = {
        reading: _agreement(motions, poses, reading, reading.mirrored != used.mirrored)
        for reading in readings
    }
    best = max(readings, key=lambda reading: scores[reading].sum())
    gain = scores[best] - scores[used]
    if _significance(gain) > _CERTAIN and gain.mean() > _MIN_GAIN:
        fitting = [r for r in readings if _fits_as_well(scores[r], scores[best])]
        changes = [[name for name in r._fields if getattr(r, name) != getattr(used, name)] for r in fitting]
        fixes = [_advice(names, used) for names in changes if len(names) == min(map(len, changes))]
        raise InputError(f"the images contradict the poses: {'; or else '.join(fixes)}")
    largest = np.abs(poses[:, 2]).max()
    if unit_stated or used.degrees or largest < math.tau + 0.1:
        return
    if _significance(scores[used] - scores[used._replace(degrees=True)]) < _LIKELY:
        raise InputError(
            f"a heading of {largest:g} is more than a full turn in radians: "
            "add --degrees, or name the column yaw_rad if radians are meant"
        )


def _fits_as_well(scores: np.ndarray, best: np.ndarray) -> bool:
    return _significance(best - scores) < _LIKELY or (best - scores).mean() < _MIN_GAIN / 2


def _advice(names: list[str], used: Reading) -> str:
    findings = {
        "degrees": ("headings are in degrees", "headings are in radians"),
        "clockwise": ("headings turn clockwise", "headings turn counter-clockwise"),
        "mirrored": ("the panoramas are mirrored", "the panoramas are not mirrored"),
    }
    causes = " and ".join(findings[name][getattr(used, name)] for name in names)
    options = " and ".join(f"{'leave out' if getattr(used, name) else 'add'} --{name}" for name in names)
    return f"{causes}, so {options}"


def _significance(gains: np.ndarray) -> float:
    """By Hoeffding's bound, gains of random sign exceed z with probability below exp(-z^2 / 2)."""
    return float(gains.sum() / math.sqrt(gains @ gains + 1e-9))


def _pairs(poses: np.ndarray) -> np.ndarray:
    """Distinct pairs of nearby photos, by preference with a turn between them, as few of a drive have."""
    rng = np.random.default_rng(0)
    count = min(max(_PAIRS // len(poses), _PARTNERS), 2 * _PARTNERS, len(poses) - 1)
    pairs: dict[tuple[int, ...], float] = {}
    for anchor in rng.permutation(len(poses))[: _PAIRS * (count > 0)]:
        dx, dy, turn = (poses - poses[anchor]).T
        distances = np.hypot(dx, dy)
        distances[anchor] = np.inf
        near = np.flatnonzero(
            distances <= max(_NEAR_METRES, 1.05 * np.partition(distances, count - 1)[count - 1])
        )
        appeal = rng.random(len(near)) + np.abs(np.sin(turn[near]))
        for best in np.argsort(-appeal)[:count]:
            pairs[tuple(sorted((anchor, near[best])))] = appeal[best]
    return np.array(sorted(pairs, key=pairs.__getitem__)[-_PAIRS:], int).reshape(-1, 2)


def _features(images: Sequence[np.ndarray], chosen: np.ndarray) -> np.ndarray:
    """Upright edges `(N, rows, columns)`, with each column's strength evened out."""
    small = np.zeros((len(chosen), _ROWS, _COLUMNS), np.float32)
    for slot, index in enumerate(chosen):
        image = Image.fromarray(grey(images[index]))
        small[slot] = np.asarray(image.resize((_COLUMNS, _ROWS), Image.Resampling.BILINEAR))
    # What is fixed to the robot, such as the mirror's holder, would say that it never turns.
    small -= small.sum(axis=0) / max(len(chosen), 1)
    cycles = np.arange(_COLUMNS // 2 + 1)
    edges = np.fft.irfft(np.fft.rfft(small) * np.minimum(cycles, 6) * np.exp(-((cycles / 40) ** 2)))
    strength = np.linalg.norm(edges, axis=1, keepdims=True)
    return edges / (strength + strength.mean(axis=2, keepdims=True) / 2 + 1e-6)


def _measure(images: Sequence[np.ndarray], pairs: np.ndarray) -> _Motions:
    """The shift and parallax `size * sin(azimuth - bearing)` that best carry each image onto its partner."""
    chosen, slots = np.unique(pairs, return_inverse=True)
    features = _features(images, chosen)
    first, second = features[slots.reshape(-1, 2).T]
    # Spectra of how well each column of the first image matches every column of the second.
    matches = np.fft.rfft(first.swapaxes(1, 2) @ second)
    angle = (np.arange(_COLUMNS) + 0.5) * math.tau / _COLUMNS
    flow = _PARALLAX[:, None, None] * np.sin(math.pi - angle - _BEARINGS[:, None])
    landing = (np.arange(_COLUMNS) * math.tau / _COLUMNS - flow).reshape(-1, _COLUMNS).T
    warps = np.exp(1j * np.arange(matches.shape[-1])[:, None, None] * landing).astype(np.complex64)
    scores = np.fft.irfft(np.moveaxis(np.moveaxis(matches.astype(np.complex64), -1, 0) @ warps, 0, -1))
    warp, shift = np.divmod(scores.reshape(len(pairs), landing.size).argmax(axis=1), _COLUMNS)
    return _Motions(pairs[:, 0], pairs[:, 1], shift * math.tau / _COLUMNS, _BEARINGS[warp % len(_BEARINGS)])


def _agreement(motions: _Motions, poses: np.ndarray, reading: Reading, flip: bool) -> np.ndarray:
    """How well each pair's measured turn and bearing agree with the poses under one reading."""
    sign, yaw = -1 if flip else 1, reading.radians(poses[:, 2])
    turn_error = sign * motions.turn - (yaw[motions.second] - yaw[motions.first])
    dx, dy = (poses[motions.second, :2] - poses[motions.first, :2]).T
    travel = np.exp(1j * (sign * motions.bearing + yaw[motions.first] - np.arctan2(dy, dx)))
    travel *= np.hypot(dx, dy) > 0.05
    # Any column may look forward, so bearings need only agree up to one common offset.
    bearings = (travel * np.exp(-1j * np.angle(travel.sum()))).real
    return np.exp(_TURN_SHARPNESS * (np.cos(turn_error) - 1)) + bearings / 2
