"""Configuration for `lit tests/filecheck`, which finds the tools on the PATH."""

import os
import shutil
from pathlib import Path

import lit.formats

config = globals()["config"]
here = Path(__file__).parent

config.name = "convopt"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(here.parents[1] / "build" / "lit")
config.environment["CONVOPT_CACHE_DIR"] = str(Path(config.test_exec_root) / "cache")
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
config.substitutions.append(("%{cases}", str(here.parent / "cases")))

if shutil.which("mlir-opt-22"):
    config.available_features.add("mlir")
else:
    globals()["lit_config"].note("mlir-opt-22 is absent, so the tests that need it are skipped")
