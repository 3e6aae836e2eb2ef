"""The IR: the `conv` dialect, and what the dialects of xDSL lack."""
