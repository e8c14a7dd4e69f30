"""Scores without training: finished runs for `evaluate`, and anyone's files for `score`."""
