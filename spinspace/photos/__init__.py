"""A real robot's photos: a folder of panoramas or ring images, and a table of their poses."""

from .folder import OPTICS_FILE, Photos, read_photos
from .images import read_image, read_panorama
from .matching import list_images

__all__ = ["OPTICS_FILE", "Photos", "list_images", "read_image", "read_panorama", "read_photos"]
