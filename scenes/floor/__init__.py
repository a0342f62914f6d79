"""Where a robot can stand and drive: the floor of an upright mesh, and shortest paths over it."""
