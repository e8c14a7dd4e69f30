"""Reads runs and sweeps back from MLflow."""
