"""How well single frames are located: the grid protocol, cross-validation, sweeps and their report."""
