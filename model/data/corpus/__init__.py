"""Gives data sets their roles, refuses leaks, and selects what one configuration trains on."""
