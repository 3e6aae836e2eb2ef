"""Pictures of loop nests: what `convopt show` writes, and what a `Schedule` shows in a notebook."""

from convopt.pictures.page import Page
from convopt.pictures.storyboard import Storyboard

__all__ = ["Page", "Storyboard"]
