"""A real robot's photos: a folder of panoramas or ring images, and a table of their poses."""

from .folder import OPTICS_FILE, Photos, read_photos
from .images import read_image, read_panorama

__all__ = ["OPTICS_FILE", "Photos", "read_image", "read_panorama", "read_photos"]
