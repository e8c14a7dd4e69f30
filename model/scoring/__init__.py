"""Language and clinical metrics, controls and intervals. Importing this loads nothing."""
