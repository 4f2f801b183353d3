"""The changelog's upgrade steps, as edits to the examples of the last release's manual."""

UPGRADE_STEPS = []
