"""Reading series for private runs: columns by flags and the header, and each cell by itself."""
