"""Data sets on disk, to records, to arrays."""
