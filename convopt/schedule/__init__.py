"""`convopt.Schedule`: the loop steps as methods, for users and for the recipes alike."""

from convopt.schedule.handles import Buffer, Loop, Split, Tile
from convopt.schedule.schedule import Schedule

__all__ = ["Buffer", "Loop", "Schedule", "Split", "Tile"]
