"""The up axis and the unit of a mesh: its format's convention, unless clear geometry overrules it."""

import math
from typing import NamedTuple

import numpy as np

from ..mesh import Mesh
from ..readers import Format
from ..settings import AXES
from .evidence import Standing
from .facets import Facets, main_directions, upright

# Metres to the unit, and the log-odds of each: where the format has no unit, and where it means metres.
_UNITS = {
    "metres": (1.0, 0.0, 0.0),
    "centimetres": (0.01, -0.5, -3.0),
    "millimetres": (0.001, -0.5, -3.0),
    "inches": (0.0254, -1.5, -3.5),
    "feet": (0.3048, -4.0, -6.0),
    "hundreds of metres": (100.0, -7.0, -7.0),  # Centimetres converted once too often.
    "kilometres": (1000.0, -7.0, -7.0),
}
_CONVENTION, _OTHER_CUSTOM = 2.5, 1.5  # The log-odds of the format's up axis, and of the other of +y and +z.
_GRAVITY = 12.0  # What a simulator's world adds to its convention.
_SCAN_TRUST = (0.2, 0.4)  # What is left of those for a scan, in formats without and with a rule.
_DRAWN_ASKEW = -1.0  # Of any other direction, in a model that someone drew.
_SURE = math.log(2)
_SAME_AXIS = math.cos(math.radians(15))


class Frame(NamedTuple):
    up: np.ndarray
    scale: float
    notes: list[str]
    doubts: list[str]


class Guess(NamedTuple):
    score: float
    custom: float  # The part of the score that comes from the format's up axis, not from the geometry.
    up: np.ndarray
    unit: str
    scale: float
    standing: Standing
    sign: int


def find_frame(mesh: Mesh, facets: Facets, kind: Format, up: np.ndarray | None, scale: float | None) -> Frame:
    """The likeliest up direction and metres to the unit. `up` and `scale` hold where they are given."""
    guesses = _guesses(mesh, facets, kind, up, scale)
    best = guesses[0]
    found = _levelled(best, up)
    notes, doubts = [], []
    if up is not None:
        notes.append(f"up is {axis_name(found)}, as given")
    else:
        is_usual = found @ AXES[kind.up] > _SAME_AXIS
        why = (
            f"as is usual for {kind.name}"
            if is_usual
            else f"by the geometry, though {kind.name} has +{kind.up}"
        )
        rivals = [guess for guess in guesses if guess.up @ best.up < _SAME_AXIS]
        if max(guess.score - guess.custom for guess in rivals) > best.score - best.custom - _SURE:
            why = "by custom, as the geometry leaves it ambiguous: up= (--up) overrules it"
        notes.append(f"up is {axis_name(found)}, {why}")
        rival = rivals[0]
        if best.score - rival.score < _SURE:
            doubts.append(
                f"up is ambiguous: took {axis_name(found)}, and for {axis_name(rival.up)} give up= (--up)"
            )
    height = best.standing.height * best.scale
    if scale is not None:
        notes.append(f"the unit is {scale:g} m, as given")
    else:
        is_stated = kind.has_unit and best.scale == 1
        unit = f"lengths are as {kind.name} states them" if is_stated else f"lengths are in {best.unit}"
        notes.append(f"{unit}, which makes the rooms {height:.2f} m high")
        rival = next(guess for guess in guesses if guess.scale != best.scale)
        if best.score - rival.score < _SURE:
            doubts.append(
                f"the unit is ambiguous: took {best.unit}, and for {rival.unit} "
                f"give scale={rival.scale:g} (--scale)"
            )
        elif not is_stated and best.standing.size_score(best.scale) < -5.5 + 2 * (best.scale != 1):
            doubts.append(
                f"the unit is ambiguous: if the rooms are not {height:.2f} m high, give scale= (--scale)"
            )
    return Frame(found, best.scale, notes, doubts)


def axis_name(direction: np.ndarray) -> str:
    name = next((name for name, axis in AXES.items() if direction @ axis > 1 - 1e-9), None)
    return (
        ",".join(f"{value:.3f}" for value in direction)
        if name is None
        else name
        if "-" in name
        else f"+{name}"
    )


def _guesses(
    mesh: Mesh, facets: Facets, kind: Format, up: np.ndarray | None, scale: float | None
) -> list[Guess]:
    """Every pairing of an up direction and a unit, the likeliest first."""
    units = {name: (size, odds[kind.has_unit]) for name, (size, *odds) in _UNITS.items()}
    units = units if scale is None else {"given": (scale, 0.0)}
    sample = facets.thinned(200_000)
    guesses = []
    for axis in _axes(sample, np.array(AXES[kind.up], float), up):
        rotation = upright(axis)
        turned = facets.turned(rotation)
        standing = Standing(turned, turned if sample is facets else sample.turned(rotation))
        shape, closure = standing.shape_score(), standing.closure() + standing.finish(mesh)
        for unit, (size, odds) in units.items():
            furniture, *doors = standing.contents(size)
            common = shape + standing.size_score(size) + odds + _GRAVITY * (kind.is_world and size == 1)
            for sign in (1, -1) if up is None else (1,):
                # Evidence of which end is up decides in full between the ends, and less between axes.
                gravity = sign * (closure + furniture)
                gravity *= 0.3 if gravity > 0 else 0.7
                doorways = 3 * math.log1p(max(sign * (doors[0] - doors[1]), 0))
                custom = _custom(sign * axis, kind, standing.is_scan)
                score = common + gravity + doorways + standing.tables(size, sign) + custom
                guesses.append(Guess(score, custom, sign * axis, unit, size, standing, sign))
    return sorted(guesses, key=lambda guess: -guess.score)


def _axes(facets: Facets, usual: np.ndarray, given: np.ndarray | None) -> list[np.ndarray]:
    modes = main_directions(facets)
    if given is not None:
        return [next((np.sign(m @ given) * m for m in modes if abs(m @ given) > _SAME_AXIS), given)]
    if len(modes) > 1:  # Walls give the vertical even where there is little floor.
        across = np.cross(modes[0], modes[1])
        modes.append(across / np.linalg.norm(across))
    axes: list[np.ndarray] = []
    for mode in (*modes, usual):
        if all(abs(mode @ axis) < _SAME_AXIS for axis in axes):
            axes.append(mode)
    return axes


def _custom(up: np.ndarray, kind: Format, is_scan: bool) -> float:
    """The log-odds of a direction before looking. A tilted scan near an axis owes that mostly to chance."""
    for name in "yz":
        if (cosine := up @ AXES[name]) > _SAME_AXIS:
            odds = _CONVENTION + _GRAVITY * kind.is_world if name == kind.up else _OTHER_CUSTOM
            if is_scan and not kind.is_world:
                odds *= _SCAN_TRUST[kind.has_unit]
            return odds if cosine > math.cos(math.radians(4)) else odds / 2
    return 0.0 if is_scan else _DRAWN_ASKEW


def _levelled(guess: Guess, given: np.ndarray | None) -> np.ndarray:
    """The normal of the floor itself, or the file's own axis if the floor is level along that."""
    standing, up = guess.standing, guess.up
    offsets = (standing.hits.z - (standing.bottom if guess.sign > 0 else standing.top)) * guess.scale
    xy = standing.hits.xy * guess.scale
    near = standing.is_flat & (np.abs(offsets) < 0.1)
    spread = 1.0
    if near.sum() > 100:
        design = np.column_stack([xy - xy[near].mean(axis=0), np.ones(len(xy))])
        spread = float(np.abs(design[near, :2]).max())
        # The normals of a clean model are exact, and a fit would only be swayed by its rugs and steps.
        if np.median(np.abs(offsets[near])) > 1e-3:
            for tolerance in (0.06, 0.04, 0.025, 0.025):
                plane = np.linalg.lstsq(design[near], offsets[near])[0]
                near = standing.is_flat & (np.abs(offsets - design @ plane) < tolerance)
            if math.hypot(*plane[:2]) < 0.1:
                up = guess.sign * np.append(-plane[:2], 1) @ upright(guess.sign * up)
                up = up / np.linalg.norm(up)
    exact = (
        max((np.array(axis, float) for axis in AXES.values()), key=lambda axis: axis @ up)
        if given is None
        else given
    )
    tilt = np.linalg.norm(np.cross(up, exact))
    return exact if tilt < min(0.02, 0.05 / spread) else up
