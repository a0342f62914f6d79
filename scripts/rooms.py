"""The real rooms that are measured, as paths under the data folder's `meshes/`."""

ROOMS = (
    "polycam/poly.glb",
    "vr_gallery/vr-gallery.glb",
    "aws_small_house/worlds/small_house.world",
    "turtlebot3_house/worlds/turtlebot3_house.world",
    "gazebo_cafe/cafe/meshes/cafe.dae",
    "willowgarage/willowgarage/meshes/willowgarage_visual.dae",
    "inria_stl/INRIA_MUSIS.stl",
)
