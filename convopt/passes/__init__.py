"""Rewrites that keep the IR at its level."""
