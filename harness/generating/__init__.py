"""Writes reports for new images with a trained model, for `generate` and `load`."""
