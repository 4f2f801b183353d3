"""The changelog's upgrade steps, as edits to the examples of the last release's manual."""

UPGRADE_STEPS = [
    (
        r'(site.share\("load", .*unit="kWh")',
        r"\1, allow_exact_counts=True",
        "A new site answers only",
    ),
]
