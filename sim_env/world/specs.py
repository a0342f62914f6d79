"""The robot's limits, which the world enforces and controllers plan with. Its size is the scene's."""

STEP_S = 0.1
MAX_SPEED = 0.5  # m/s
MAX_TURN_RATE = 1.5  # rad/s
SECTORS = 32
MAX_RANGE_M = 5.0
PERSON_RADIUS_M = 0.2
MAX_PEOPLE = 500
FAR_M = 1e6  # Stands in for infinity, which kernels compiled with fast maths may not use.
