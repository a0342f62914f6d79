"""The steps of the default estimator, which `Map.locate` and the tracker put together."""

import math
from bisect import insort
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Self

import numpy as np

from ..estimate import RIGHT_WITHIN_M, Estimate, chance_of_being_right
from ..floor import FloorGrid
from ..pose import wrap
from ..prior import Prior
from ..surface.survey import Survey
from ..surface.synthesis import synthesize
from ..surface.views import Level, Views
from .doubt import survey_variances
from .evidence import COLOUR_WEIGHTS, GREY_WEIGHTS, measure
from .fit import NO_PRIOR, Effort, fit, spread
from .inliers import inliers_of
from .query import Query
from .search import Index

ROUGH = Effort(iterations=6, views=1, arrived=0.06)
_TRIAL = Effort(iterations=6, views=2, arrived=0.05)
_FINAL = Effort(iterations=14, views=4, arrived=0.005)
_CANDIDATES = 24
_WORTH_FITTING = 0.6  # of the best candidate's score in the search
_CONVINCED, _BEYOND_DOUBT, _PLAIN = 8.0, 14.0, 22.0  # log odds
_OFF_THE_FLOOR = -3.0  # Not ruled out, since a user's grid may be a little wrong.
_RETRIED = 3
_SAME_FIT = 0.025  # metres and radians together
_INCONSISTENT_M = 0.02
_SURVEY_ERROR = np.diag([1, 1, 0.05])  # a place a metre off is taken to be about 13 degrees off too
_NUDGES = np.array(
    [
        (0, 0, 0),
        (0.08, 0, 0.06),
        (-0.08, 0, 0.06),
        (0, 0.08, -0.06),
        (0, -0.08, -0.06),
        (0, 0, 0.15),
        (0, 0, -0.15),
    ]
)


@dataclass(slots=True)
class Hypothesis:
    pose: np.ndarray
    covariance: np.ndarray
    place: int  # the surveyed place nearest the pose
    weight: float  # a logarithm, against 0 for none of the hypotheses being right

    def is_at(self, pose: np.ndarray, within: float) -> bool:
        """Whether a pose is within so many metres, and radians, of this one."""
        (x, y, yaw), (other_x, other_y, other_yaw) = self.pose.tolist(), pose.tolist()
        return math.hypot(x - other_x, y - other_y) < within and abs(wrap(yaw - other_yaw)) < within


def distinct(ranked: list[Hypothesis]) -> list[Hypothesis]:
    """Without those that are only a worse fit of an earlier one."""
    kept: list[Hypothesis] = []
    for hypothesis in ranked:
        if not any(better.is_at(hypothesis.pose, 0.12) for better in kept):
            kept.append(hypothesis)
    return kept


@dataclass(frozen=True, eq=False)
class Locator:
    views: Views
    index: Index
    floor: FloorGrid | None
    variances: np.ndarray  # (P,) what errors in the survey's own poses add near each place

    @classmethod
    def build(cls, survey: Survey) -> Self:
        views = survey.views()
        return cls(
            views, Index.build(views, survey.floor, survey.in_colour), survey.floor, survey_variances(views)
        )

    def locate(self, query: Query, prior: Prior | None) -> Estimate:
        found = self.hypotheses(query, prior)
        best = found[0]
        best.place, sums = fit(
            self.views, self.views.fine, query.fine, best.place, best.pose, NO_PRIOR, _FINAL
        )
        best.covariance, _ = spread(sums, NO_PRIOR)
        return self.summarize(found, 0.0, query, prior)

    def hypotheses(self, query: Query, prior: Prior | None = None) -> list[Hypothesis]:
        """Distinct poses that fit the image, likeliest first, weighted by their log odds."""
        index = self.index if query.in_colour else self._grey_index
        poses, places, scores = index.search(query.layers, _CANDIDATES, prior)
        found: list[Hypothesis] = []
        fitted: list[list[float]] = []

        def consider(start: np.ndarray, place: int, level: Level, packed: np.ndarray) -> None:
            pose = start.copy()
            place, _ = fit(self.views, level, packed, place, pose, NO_PRIOR, ROUGH)
            if min(map(math.dist, fitted, repeat(pose.tolist())), default=math.inf) > _SAME_FIT:
                place, sums = fit(self.views, self.views.fine, query.fine, place, pose, NO_PRIOR, _TRIAL)
                odds = self.log_odds(query, place, pose) + (0 if prior is None else prior.log_weight(pose))
                insort(
                    found, Hypothesis(pose, spread(sums, NO_PRIOR)[0], place, odds), key=lambda h: -h.weight
                )
                fitted.append(pose.tolist())

        for pose, place, score in zip(poses, places.tolist(), scores, strict=True):
            if found and found[0].weight > _CONVINCED and score < _WORTH_FITTING * scores[0]:
                break
            consider(pose, place, self.views.coarse, query.coarse)
        if found[0].weight < _BEYOND_DOUBT:
            # Half-size patches are wider than the gaps between occluders, and may have led the fit astray.
            # Full-size ones reach less far, so they start from several sides.
            for pose, place in zip(poses[:_RETRIED], places.tolist(), strict=False):
                for nudge in _NUDGES:
                    consider(pose + nudge, place, self.views.fine, query.fine)
        if self.variances[found[0].place] > _INCONSISTENT_M**2:
            # Where the survey contradicts itself, it may hold one spot under two poses. Each convincing
            # hypothesis may then be right, however much better another one fits.
            for hypothesis in found:
                hypothesis.weight -= 0.95 * max(hypothesis.weight - _BEYOND_DOUBT, 0)
        return distinct(found)

    def log_odds(self, query: Query, place: int, pose: np.ndarray) -> float:
        weights = COLOUR_WEIGHTS if query.in_colour else GREY_WEIGHTS
        odds = float(weights @ measure(self.views, query.fine, query.colour, place, pose))
        if odds > _PLAIN:  # A good match scores a few percent more or less by chance.
            odds = _PLAIN * (1 + math.log(odds / _PLAIN))
        return odds if self.floor is None or self.floor.is_free(pose[:2]) else odds + _OFF_THE_FLOOR

    def summarize(
        self, ranked: list[Hypothesis], none: float, query: Query, prior: Prior | None = None
    ) -> Estimate:
        """The first hypothesis as an estimate. `none` is the log weight of all of them being wrong."""
        best = ranked[0]
        top = max(best.weight, none)
        chances = [math.exp(hypothesis.weight - top) for hypothesis in ranked]
        total = sum(chances) + math.exp(none - top)
        near = sum(
            c
            for c, h in zip(chances, ranked, strict=True)
            if math.dist(h.pose[:2], best.pose[:2]) < RIGHT_WITHIN_M
        )
        pose = np.array((best.pose[0], best.pose[1], wrap(best.pose[2])))
        covariance = best.covariance * query.variance_scale
        if variance := self.variances[best.place]:
            covariance += variance * _SURVEY_ERROR
        confidence = near / total * chance_of_being_right(covariance)
        if chances[0] < 0.95 * total:
            # The 95% ellipse can no longer ignore the alternatives.
            anywhere = prior or self.anywhere
            others = [(h.pose, h.covariance) for h in ranked[1:]]
            others = [(pose, covariance), *others, (anywhere.pose, anywhere.covariance)]
            covariance = np.zeros((3, 3))
            for chance, (other, its_covariance) in zip([*chances, math.exp(none - top)], others, strict=True):
                apart = np.array((other[0] - pose[0], other[1] - pose[1], wrap(other[2] - pose[2])))
                covariance += chance / total * (its_covariance + np.outer(apart, apart))
        return Estimate(pose, covariance, confidence, partial(self.inliers, query, pose.copy(), best.place))

    def inliers(self, query: Query, pose: np.ndarray, place: int) -> np.ndarray:
        return inliers_of(query, self.predict(pose, place))

    def predict(self, pose: np.ndarray, place: int) -> np.ndarray:
        """The `(h, w, 3)` brightness and colour that the surface gives at a pose."""
        return synthesize(self.views, pose[None], np.array([place]), 1)[0]

    def nearest_place(self, pose: np.ndarray) -> int:
        return int(np.hypot(*(self.views.poses[:, :2] - pose[:2]).T).argmin())

    @cached_property
    def anywhere(self) -> Prior:
        """What is known of a pose before any image: that it is about where the survey was."""
        xy = self.views.poses[:, :2]
        return Prior(np.append(xy.mean(axis=0), 0), np.diag(np.append(xy.var(axis=0) + 1, math.pi**2 / 3)))

    @cached_property
    def _grey_index(self) -> Index:
        return (
            Index.build(self.views, self.floor, in_colour=False)
            if self.index.code.colour_weight
            else self.index
        )
