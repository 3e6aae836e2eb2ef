"""Choosing how to compute each layer, and which stages share a kernel. `cost.py` prices it."""
