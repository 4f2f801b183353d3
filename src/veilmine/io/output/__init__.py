"""Writing tables and documents, and making text safe to show."""
