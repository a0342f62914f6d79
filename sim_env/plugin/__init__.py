"""The camera on a body in the user's own PyBullet world, and that world as a scene."""
