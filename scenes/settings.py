"""The defaults of loading a scene, light enough for commands to import."""

ROBOT_RADIUS = 0.18
ROBOT_HEIGHT = 0.9

RESOLUTION = 0.05
"""The side of a floor cell, in metres."""

STEP = 0.06
"""Rugs, sills and the bumps of a scan lower than this are floor. Anything higher is an obstacle."""
