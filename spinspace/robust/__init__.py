"""The default estimator: search the eigenspace, fit the pose robustly, weigh the evidence."""
