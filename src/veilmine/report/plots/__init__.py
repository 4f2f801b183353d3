"""Pictures, drawn with matplotlib, which loads on first use."""
