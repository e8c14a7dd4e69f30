"""From flags and a search space to checked settings, data and hardware.

Start at `plan.make_plan`.
"""
