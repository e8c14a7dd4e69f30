"""Scores reports: a sweep's trials and controls, finished runs, and anyone's files."""
