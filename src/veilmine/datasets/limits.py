"""The limits that every generator shares."""

from veilmine.checks import whole_number

MAX_ROWS = 50_000_000


def check_run(rows: int, seed: int) -> None:
    whole_number("`--rows`", rows, 1, MAX_ROWS)
    whole_number("`--seed`", seed, 0)
