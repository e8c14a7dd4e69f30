"""Tables, figures and the HTML report, built from MLflow alone."""
