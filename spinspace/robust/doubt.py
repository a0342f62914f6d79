"""How far each place's recorded pose disagrees with its neighbours' images.

Real surveys carry errors in their poses: drift, or runs that were measured in slightly different frames.
A fit cannot see those, and would report millimetres where the map itself is decimetres off.
"""

import numpy as np

from ..surface.match import pack
from ..surface.neighbours import choose_partners
from ..surface.views import Views
from ..surface.warp import from_patches
from .fit import NO_PRIOR, Effort, fit, spread

_ROUGH, _FINE = Effort(iterations=8, views=0, arrived=0.1), Effort(iterations=3, views=0, arrived=0.05)
_WELL_SEEN = 0.45
_OWN_ERROR = 0.06  # of the distance between two places: what the fit itself may be off by


def survey_variances(views: Views) -> np.ndarray:
    """`(P,)` the variance, along each axis, that errors in the survey's poses add near each place."""
    partners = choose_partners(views.poses[:, :2], None)[:, :4]
    own = np.array(
        [_disagreement(views, place, others[others >= 0]) for place, others in enumerate(partners)]
    )
    return own[np.where(partners >= 0, partners, np.arange(len(own))[:, None])].mean(axis=1) + own


def _disagreement(views: Views, place: int, others: np.ndarray) -> float:
    """Half the mean square of how far a view lands from its pose, when located from each other alone."""
    fine, coarse = (
        pack(from_patches(level.patches[place], level.width)) for level in (views.fine, views.coarse)
    )
    recorded, squares = views.poses[place], []
    for other in others.tolist():
        pose = recorded.copy()
        _, sums = fit(views, views.fine, fine, other, pose, NO_PRIOR, _FINE)
        covariance, seen = spread(sums, NO_PRIOR)
        if seen < _WELL_SEEN or np.square(pose - recorded)[:2].sum() > 0.02**2:
            pose = recorded.copy()
            fit(views, views.coarse, coarse, other, pose, NO_PRIOR, _ROUGH)
            covariance, seen = spread(fit(views, views.fine, fine, other, pose, NO_PRIOR, _FINE)[1], NO_PRIOR)
        if seen > _WELL_SEEN:
            allowed = (
                _OWN_ERROR**2 * np.square(views.poses[other] - recorded)[:2].sum()
                + 4 * covariance[:2, :2].trace()
            )
            squares.append(max(np.square(pose - recorded)[:2].sum() - allowed, 0))
    return 0.5 * sum(squares) / max(len(squares), 1)
