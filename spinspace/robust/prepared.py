"""A locator as named arrays, for the cache. Map files hold none of this, so it may change freely."""

from ..eigenspace import Eigenspace
from ..storage.cache import Bundle
from ..surface.survey import Survey
from ..surface.views import Level, Views
from .columns import ColumnCode
from .locator import Locator
from .search import Index

_LEVEL = ("patches", "planes", "grid")
_SPACE = ("row_means", "eigenvalues", "frequencies", "profiles")
_PARTS = {
    "fine": _LEVEL,
    "coarse": _LEVEL,
    "views": ("colour", "neighbours"),
    "code": ("mean", "axes"),
    "space": _SPACE,
    "index": ("xy", "places", "columns", "coefficients"),
    "locator": ("variances",),
}


def locator_to_bundle(locator: Locator) -> Bundle:
    views, index = locator.views, locator.index
    owners = zip(
        _PARTS, (views.fine, views.coarse, views, index.code, index.space, index, locator), strict=True
    )
    arrays = {f"{part}/{name}": getattr(owner, name) for part, owner in owners for name in _PARTS[part]}
    return Bundle({"spacing": views.spacing, "index_shape": index.space.shape}, arrays)


def locator_from_bundle(bundle: Bundle, survey: Survey) -> Locator:
    of = {part: {name: bundle.arrays[f"{part}/{name}"] for name in names} for part, names in _PARTS.items()}
    fine, coarse = Level(**of["fine"], width=survey.size[1]), Level(**of["coarse"], width=survey.size[1] // 2)
    views = Views(survey.poses, fine, coarse, **of["views"], spacing=bundle.header["spacing"])
    code = ColumnCode(**of["code"], colour_weight=float(survey.in_colour))
    space = Eigenspace(tuple(bundle.header["index_shape"]), **of["space"])
    return Locator(views, Index(code, space, **of["index"]), survey.floor, **of["locator"])
