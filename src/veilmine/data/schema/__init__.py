"""Table Schemas: reading them, the columns that they declare, and drafting one from rows."""
