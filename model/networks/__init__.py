"""The layers and backbones that the methods share."""
