"""Rewrites of `conv` ops on tensors."""
