"""The papers' two methods, from a query to an estimate."""

import math

import numpy as np

from ..estimate import Estimate
from ..prior import Prior
from ..robust.locator import Hypothesis, Locator
from ..robust.query import Query
from ..surface.layers import MASKED, halve, resize
from .hypersurface import Hypersurface, normalized
from .hypotheses import locate_by_hypotheses


def locate_as_published(
    surface: Hypersurface, locator: Locator, query: Query, prior: Prior | None, method: str
) -> Estimate:
    """The pose is the method's own. The papers give no uncertainty, so the default's evidence supplies it."""
    image, inliers = normalized(query.layers.brightness), np.ones(query.shape, bool)
    if method == "projection":
        pose = surface.nearest(surface.space.project(image), prior)
    else:
        pose, compatible = locate_by_hypotheses(
            surface, image, halve(query.layers.brightness) != MASKED, prior
        )
        inliers = resize(compatible[None] * np.uint8(255), query.shape) > 127
    own = Hypothesis(pose, np.zeros((3, 3)), 0, -math.inf)
    judged = locator.summarize([own, *locator.hypotheses(query, prior)], 0.0, query, prior)
    return Estimate(
        judged.pose,
        judged.covariance,
        judged.confidence,
        inliers if query.mask is None else inliers & query.mask,
    )
