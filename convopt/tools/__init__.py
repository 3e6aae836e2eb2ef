"""The commands `convopt` and `convopt-opt`."""
