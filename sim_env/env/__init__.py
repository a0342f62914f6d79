"""The Gymnasium environment, and the wrapper that localizes a robot in someone else's."""
