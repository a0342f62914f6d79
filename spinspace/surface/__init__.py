"""The pose surface: what the panorama looks like at any pose between the surveyed places."""
