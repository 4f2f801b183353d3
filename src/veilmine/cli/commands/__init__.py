"""The commands. Each module has `register(app)` and imports the library inside its functions."""
