"""Writes to MLflow."""
