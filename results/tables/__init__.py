"""What each table holds: its rows, tests and caption."""
