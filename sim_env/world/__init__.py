"""The PyBullet world: walls, the robot, the people, and what the range sensor sees of them."""
