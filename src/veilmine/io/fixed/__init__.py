"""Reading for private runs: a public layout, and a fixed grammar for each row and cell.

The layout comes from flags, the extension, column types, or a header that is known by its names.
No row stops a run, causes a message, or changes how another row is read.
"""
