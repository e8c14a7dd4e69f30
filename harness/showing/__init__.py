"""Shows what is recorded: tables, the HTML page, scorecards, a sweep's status and MLflow's UI."""
