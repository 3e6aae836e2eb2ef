"""What the algorithms share: the layer, the builder of its stages, and the estimate."""
