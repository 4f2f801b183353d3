"""Reading a table or a query of a database, streamed and read-only.

Each cell becomes text by itself, as in an export to CSV. No type is inferred from the first rows,
and no value is too large or too odd for its column, so a private run reads in the same way.
"""
