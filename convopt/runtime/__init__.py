"""The two ways to execute IR: the NumPy interpreter and native code."""
