"""Runs a plan's trials to its end.

`start.start` makes the plan, and `run.run_sweep` fills the caches and starts the `Driver`. The
driver asks `scheduler.py` which trial is next, and hands it to a worker's `trial.run.run_trial`.
"""
