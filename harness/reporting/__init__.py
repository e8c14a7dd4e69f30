"""Reports on new images with a trained model, for `generate`."""
