"""Where the code cache and the tuning records are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_dir


def user_folder() -> Path:
    return Path(os.environ.get("CONVOPT_CACHE_DIR") or user_cache_dir("convopt"))
