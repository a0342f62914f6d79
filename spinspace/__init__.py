"""The localizer: a map of spinning images that tells a robot where a panorama was taken."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
