from xdsl.dialects.linalg import Linalg  # noqa: F401
