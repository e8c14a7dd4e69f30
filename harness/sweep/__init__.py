"""Runs a plan's trials to its end. `scheduler.py` chooses the next one."""
