"""Table Schemas: reading them, the columns that they declare, and cells as they spell them."""
