"""Pictures of shapes, drawn with matplotlib."""
