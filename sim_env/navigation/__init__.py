"""The built-in controller, and closed-loop tests of it or of a user's policy."""
