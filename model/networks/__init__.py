"""The layers, backbones and decoder that the methods share."""
