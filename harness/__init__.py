"""The command line, search spaces, Ray Tune, Optuna and MLflow."""
