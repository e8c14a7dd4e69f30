"""Ray: its session, and Tune."""
