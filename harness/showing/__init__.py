"""Shows what is recorded: tables, the HTML page, a sweep's status and MLflow's UI."""
