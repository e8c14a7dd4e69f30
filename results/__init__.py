"""Tables, built from MLflow alone."""
