"""Recipes choose steps from the shape of a nest and the target. None knows an algorithm's name."""
