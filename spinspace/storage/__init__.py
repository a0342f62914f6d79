"""Files that are never half written, outputs that replace only our own, and the cache."""
