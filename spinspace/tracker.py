"""Following a moving robot: a mixture of Kalman filters, one for each place where it may be."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .estimate import Estimate
from .map import Map
from .odometry import predict
from .pose import finite_array
from .prior import check_covariance
from .robust.fit import Effort, fit, spread
from .robust.locator import ROUGH, Hypothesis, distinct
from .robust.query import Query

_START_COVARIANCE = np.diag([0.1, 0.1, 0.1]) ** 2
# Successive images are compared with the same views and err alike, so certainty must not pile up.
_FORGETTING = np.diag([0.008, 0.008, 0.008]) ** 2
_FOLLOW = Effort(iterations=4, views=2, arrived=0.08)
_FINE_REACH_M = 0.06  # A pose less sure than this is fitted on the half-size views first.

# Shares of the agreement that the survey's views had among themselves.
_UNSEEN, _PARTLY_SEEN, _PLAINLY_SEEN = 0.15, 0.35, 0.7
# A search takes longer in a large map, so there it is made as much less often.
_FRAMES_BETWEEN_SEARCHES, _NODES_IN_A_HOME = 10, 3000
_CARRIED = math.log(0.01)  # the chance, in a frame that raises doubt, that the robot has been moved
_BLOCKED = math.log(0.5)  # the likelihood of an image that fits nowhere, for a pose that is right
_NEGLIGIBLE = -14.0
_MAX_HYPOTHESES = 6


class Tracker:
    """Estimates each pose from its image, the odometry and all that came before.

    While the images fit one hypothesis, a step is one local fit. When they stop fitting, the whole map is
    searched, so the tracker starts from nowhere and recovers after being carried. It draws nothing at
    random, so every `seed` gives the same estimates.
    """

    def __init__(self, map: Map, seed: int = 0) -> None:
        self.map, self.seed = map, seed
        self.reset()

    def reset(self, start: ArrayLike | None = None, covariance: ArrayLike | None = None) -> None:
        """Forget everything. `start` is the first pose, by default within 10 cm, or None if unknown."""
        self._frames_since_search = 0
        locator = self.map.locator
        if start is None:
            anywhere = locator.anywhere
            self._lost, guess = 0.0, Hypothesis(anywhere.pose, anywhere.covariance, 0, _NEGLIGIBLE)
        else:
            pose = finite_array("start", start, (3,))
            doubt = _START_COVARIANCE if covariance is None else check_covariance(covariance)
            self._lost, guess = -math.inf, Hypothesis(pose, doubt, locator.nearest_place(pose), 0.0)
        self._hypotheses = [guess]

    def update(self, image: ArrayLike, odometry: ArrayLike, mask: ArrayLike | None = None) -> Estimate:
        """The estimate after a step `(dx, dy, dyaw)`, in the previous robot frame, up to this image."""
        step, query = finite_array("odometry", odometry, (3,)), self.map.query(image, mask)
        seen = max([self._follow(hypothesis, step, query) for hypothesis in self._hypotheses])
        self._frames_since_search += 1
        if self._is_time_to_search(seen) and not query.is_blank():
            self._reweigh(query, step)
            self._add_newcomers(query)
            self._prune()
        elif len(self._hypotheses) > 1 and seen > _PARTLY_SEEN:
            self._reweigh(query, step)
            self._prune()
        return self.map.locator.summarize(self._hypotheses, self._lost, query)

    def _follow(self, hypothesis: Hypothesis, step: np.ndarray, query: Query) -> float:
        """Move a hypothesis by the odometry and correct it by the image; return how much of it fitted."""
        views = self.map.locator.views
        hypothesis.pose, hypothesis.covariance = predict(hypothesis.pose, hypothesis.covariance, step)
        pose, prior, place = hypothesis.pose.copy(), hypothesis.covariance + _FORGETTING, hypothesis.place
        if prior[0, 0] + prior[1, 1] + prior[2, 2] > 2 * _FINE_REACH_M**2:
            place, _ = fit(views, views.coarse, query.coarse, place, pose, prior, ROUGH)
        hypothesis.place, sums = fit(views, views.fine, query.fine, place, pose, prior, _FOLLOW)
        covariance, seen = spread(sums, prior)
        if seen > _UNSEEN:
            hypothesis.pose, hypothesis.covariance = pose, covariance
        return seen

    def _is_time_to_search(self, seen: float) -> bool:
        """At once if little fits or the robot is lost; now and then if a look-alike might fit better."""
        if seen < _PARTLY_SEEN or self._lost > _CARRIED:
            return True
        patience = _FRAMES_BETWEEN_SEARCHES * max(len(self.map.locator.index.xy) / _NODES_IN_A_HOME, 1)
        return seen < _PLAINLY_SEEN and self._frames_since_search >= patience

    def _reweigh(self, query: Query, step: np.ndarray) -> None:
        locator = self.map.locator
        odds = [np.logaddexp(locator.log_odds(query, h.place, h.pose), _BLOCKED) for h in self._hypotheses]
        # An image from nearly the same spot is not new evidence, unless it plainly rules a hypothesis out.
        novelty, best = min(math.hypot(step[0], step[1]) / 0.3 + 0.02, 1), max(odds)
        for hypothesis, own in zip(self._hypotheses, odds, strict=True):
            hypothesis.weight += best + min(novelty * (own - best), own - best + 6)

    def _add_newcomers(self, query: Query) -> None:
        self._lost, self._frames_since_search = float(np.logaddexp(self._lost, _CARRIED)), 0
        for newcomer in self.map.locator.hypotheses(query):
            newcomer.weight += self._lost
            self._hypotheses.append(newcomer)

    def _prune(self) -> None:
        """Rank the hypotheses, scale their chances to add up to 1, and drop the repeated and the unlikely."""
        ranked = distinct(sorted(self._hypotheses, key=lambda hypothesis: -hypothesis.weight))
        total = float(np.logaddexp.reduce([self._lost, *(hypothesis.weight for hypothesis in ranked)]))
        self._lost -= total
        for hypothesis in ranked:
            hypothesis.weight -= total
        self._hypotheses = [h for h in ranked[:_MAX_HYPOTHESES] if h.weight > ranked[0].weight + _NEGLIGIBLE]
