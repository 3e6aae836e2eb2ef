"""Passes by name: reading a pipeline, and running it."""

from convopt.pipeline.plugins import NO_PLUGINS, Plugins, load_plugin
from convopt.pipeline.registry import (
    OWN_PASSES,
    WITHHELD_PASSES,
    ConvoptPipeline,
    default_passes,
    find_pass,
    pass_names,
    suggestion,
)
from convopt.pipeline.running import run_passes
from convopt.pipeline.syntax import is_required, options_of, parse_pipeline

__all__ = [
    "ConvoptPipeline",
    "NO_PLUGINS",
    "OWN_PASSES",
    "Plugins",
    "WITHHELD_PASSES",
    "default_passes",
    "find_pass",
    "is_required",
    "load_plugin",
    "options_of",
    "parse_pipeline",
    "pass_names",
    "run_passes",
    "suggestion",
]
