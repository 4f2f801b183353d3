"""Reading delimited text: CSV, TSV and one basket a line."""
