"""Where data lies: paths, folders, database addresses, and the format that a name tells."""
