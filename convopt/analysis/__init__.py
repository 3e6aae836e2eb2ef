"""Facts about affine IR. Nothing here changes the IR."""
