"""Computes test scores, for sweeps and evaluations alike. The metrics are in `model/scoring`."""
