"""Pictures and the page of shapes."""
