"""The floor as a ROS occupancy map: a PGM image and its YAML file, as `map_server` reads them."""

import io
import json
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from scipy import ndimage

if TYPE_CHECKING:
    from ..scene import Scene

FREE, OCCUPIED, UNKNOWN = 254, 0, 205


def ros_map(scene: "Scene", name: str = "map") -> dict[str, bytes | str]:
    """The contents of `name.pgm` and `name.yaml`, in the scene's frame.

    What bounds the floor is occupied, be it a wall, a drop or the way out. What lies behind is unknown.
    """
    floor = scene.floor
    bounds = ndimage.binary_dilation(floor.free, np.ones((3, 3)))
    cells = np.where(floor.free, FREE, np.where(bounds, OCCUPIED, UNKNOWN)).astype(np.uint8)
    Image.fromarray(cells[::-1]).save(image := io.BytesIO(), "PPM")
    description = (
        f"image: {json.dumps(f'{name}.pgm', ensure_ascii=False)}\n"
        "mode: trinary\n"
        f"resolution: {floor.resolution:.6f}\n"
        f"origin: [{floor.origin[0]:.6f}, {floor.origin[1]:.6f}, 0.0]\n"
        "negate: 0\n"
        "occupied_thresh: 0.65\n"
        "free_thresh: 0.196\n"
    )
    return {f"{name}.pgm": image.getvalue(), f"{name}.yaml": description}
