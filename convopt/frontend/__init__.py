"""Import of other dialects into `conv`."""
