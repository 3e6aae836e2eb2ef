"""The scheduling steps. Each rewrites affine IR, or raises an `Error` that says why not."""
