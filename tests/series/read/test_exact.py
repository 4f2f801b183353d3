"""Tables of readings: columns, timestamps, order, gaps and clocks."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.series.naive import suggest_windows
from veilmine.errors import InputError
from veilmine.motifs.finding import find_motifs
from veilmine.series import windows
from veilmine.series.read import pieces, spool, timeline

PARIS = ZoneInfo("Europe/Paris")
DAYS = {"window": "1d", "word": 4}


def hours(count, start=datetime(2024, 1, 10)):
    return [start + timedelta(hours=hour) for hour in range(count)]


def iso_lines(times):
    return [f"{time.isoformat()},{time.hour}" for time in times]


def times_of(found):
    return [occurrence.time for occurrence in found[0].occurrences]


@pytest.fixture
def write(tmp_path):
    def write(lines, header="when,load", name="a.csv"):
        (tmp_path / name).write_text("\n".join([header, *lines] if header else lines) + "\n")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda time, form=form: time.strftime(form)
            for form in [
                "%Y-%m-%d %H:%M:%S.000",
                "%Y/%m/%d %H:%M",
                "%d.%m.%Y %H:%M",
                "%d/%m/%y %H:%M:%S",
                "%m/%d/%Y %I:%M %p",
                "%d-%b-%Y %H:%M",
                "%d-%b-%y %H:%M",
                "%d/%b/%Y:%H:%M:%S +0000",
                '"%B %d, %Y %I:%M:%S%p"',
                '"%a, %d %b %Y %H:%M:%S GMT"',
                "%Y%m%dT%H%M%SZ",
                "%Y%m%d%H%M",
                "%Y-%m-%dT%H:%M:%S-05:00",
                "%Y-%m-%d %H:%M CET",
                "%Y年%m月%d日 %H:%M",
            ]
        ),
        lambda time: str(time).removesuffix(" 00:00:00"),
        lambda time: int(time.replace(tzinfo=UTC).timestamp()),
        lambda time: int(time.replace(tzinfo=UTC).timestamp()) * 1000,
        lambda time: round((time - datetime(1899, 12, 30)) / timedelta(days=1), 8),
    ],
)
def test_spellings_of_time(write, spell):
    found = find_motifs(write([f"{spell(t)},{t.hour}" for t in hours(120)], "Time,load"), **DAYS)
    assert [time[:19] for time in times_of(found)] == [
        f"2024-01-{d}T00:00:00" for d in range(10, 15)
    ]
    assert found[0].shape == tuple(range(24)) and found.notes == ()


def test_date_and_time_in_two_columns(write):
    path = write([f"{t:%d/%m/%Y,%H:%M},{t.hour}" for t in hours(120)], "Day,Hour,load")
    assert (
        find_motifs(path, **DAYS).windows == find_motifs(path, time="day,hour", **DAYS).windows == 5
    )


def test_ambiguous_dates_need_the_flag(write):
    path = write([f"{t:%d/%m/%Y %H:%M},{t.hour}" for t in hours(72, datetime(2024, 2, 1))])
    with pytest.raises(InputError, match=r"line 2: '01/02/2024 00:00'.*date_order=.dmy. or"):
        find_motifs(path, **DAYS)
    assert times_of(find_motifs(path, date_order="dmy", **DAYS))[1] == "2024-02-02T00:00:00"
    assert times_of(find_motifs(path, date_order="mdy", **DAYS))[2] == "2024-03-02T00:00:00"


def test_a_later_batch_settles_the_date_order():
    times = hours(120)
    table = pa.table({"t": [f"{t:%d/%m/%Y %H:%M}" for t in times], "v": [t.hour for t in times]})
    found = find_motifs(iter(table.to_batches(10)), **DAYS)
    assert found.windows == 5 and found.notes == ()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2024-01-11 06:00,oops", r"line 32: 'oops' in column 'load' is not a number.*missing="),
        ("soon,1", "line 32: 'soon' in column 'when' is not a timestamp"),
        ("2024-02-30 06:00,1", "line 32.*not a timestamp"),
        ("2024-01-11 25:00,1", "line 32.*time of day"),
        ("2024-01-11 06:00 IST,1", "line 32.*unknown zone"),
        ("2024-01-11 06:00Z,1", "line 32.*all or none"),
    ],
)
def test_a_bad_cell_is_named_with_its_line(write, line, message):
    lines = iso_lines(hours(72))
    lines[30] = line
    with pytest.raises(InputError, match=message):
        find_motifs(write(lines), **DAYS)


def test_rows_are_sorted_and_repeats_averaged(write):
    lines = [*iso_lines(hours(48))[::-1], "2024-01-10T05:00:00,9", "2024-01-10T05:00:00,", ",3"]
    found = find_motifs(write(lines), **DAYS)
    assert found[0].shape[5] == (7 + 5) / 2
    assert found.notes == (
        "Rows were out of time order and were sorted.",
        "Averaged 2 repeated timestamps.",
        "Skipped 1 row with no time or series id.",
    )


@given(
    gone=st.sets(st.integers(1, 198), max_size=12),
    window=st.sampled_from([6, 24, "6h", "1d", "2d"]),
    step=st.sampled_from([None, 1, 5]),
)
def test_an_absent_row_is_like_an_empty_reading(monkeypatch, gone, window, step):
    monkeypatch.setattr(windows, "BLOCK", 1)
    monkeypatch.setattr(timeline, "_CHUNK", 16)
    values = np.random.default_rng(0).normal(size=200)
    values[list(gone)] = np.nan
    full = pd.Series(values, pd.DatetimeIndex(hours(200, datetime(2024, 1, 1, 7))))
    options = {"window": window, "word": 2, "step": step}
    one, other = find_motifs(full, **options), find_motifs(full.dropna(), **options)
    assert (one.windows, one.skipped_windows) == (other.windows, other.skipped_windows)
    assert [[o.time for o in p.occurrences] for p in one] == [
        [o.time for o in p.occurrences] for p in other
    ]


@pytest.mark.parametrize(("month", "day", "whole_days"), [(3, 29, 4), (10, 25, 5)])
@pytest.mark.parametrize("form", ["naive", "offset", "utc", "frame"])
def test_a_day_of_23_or_25_hours_shifts_nothing(write, month, day, whole_days, form):
    first = datetime(2024, month, day, tzinfo=PARIS).astimezone(UTC)
    times = [time.astimezone(PARIS) for time in hours(122, first)]
    zone = {"timezone": "Europe/Paris"} if form == "utc" else {}
    data = {
        "naive": lambda: write(iso_lines(time.replace(tzinfo=None) for time in times)),
        "offset": lambda: write(iso_lines(times)),
        "utc": lambda: write([f"{time.astimezone(UTC)},{time.hour}" for time in times]),
        "frame": lambda: pl.DataFrame({"at": times, "load": [time.hour for time in times]}),
    }[form]()
    found = find_motifs(data, **DAYS, **zone)
    assert (found[0].count, found[0].shape) == (whole_days, tuple(range(24)))
    assert {time[11:19] for time in times_of(found)} == {"00:00:00"}
    if form != "naive":
        assert times_of(found)[-1].endswith("+02:00" if month == 3 else "+01:00")
        assert find_motifs(data, window=24, word=4, **zone).notes == ()


def test_several_zones_need_a_choice(write):
    times = hours(72, datetime(2024, 1, 1, tzinfo=UTC))
    mixed = [t.astimezone(ZoneInfo("Asia/Tokyo")) if t.hour % 2 else t for t in times]
    path = write([f"{written},{t.hour}" for written, t in zip(mixed, times, strict=True)])
    with pytest.raises(InputError, match="timezone="):
        find_motifs(path, **DAYS)
    with pytest.raises(InputError, match="Unknown timezone="):
        find_motifs(path, timezone="Mars/Base", **DAYS)
    assert find_motifs(path, timezone="UTC", **DAYS)[0].count == 3


def test_weeks_start_on_monday(write):
    found = find_motifs(write(iso_lines(hours(24 * 21))), window="1w", word=7)
    assert times_of(found) == ["2024-01-15T00:00:00", "2024-01-22T00:00:00"]


def test_a_logger_that_is_a_few_seconds_off(write):
    late = np.random.default_rng(0).integers(-40, 40, 120).tolist()
    lines = [f"{t + timedelta(seconds=s)},{t.hour}" for t, s in zip(hours(120), late, strict=True)]
    found = find_motifs(write(lines), **DAYS)
    assert (found[0].count, found[0].shape) == (5, tuple(range(24)))


def test_months_are_regular(write):
    lines = [f"{2000 + n // 12}-{n % 12 + 1:02}-01,{n % 12}" for n in range(120)]
    assert find_motifs(write(lines), window=12, word=4)[0].count == 10


def test_working_days_are_gaps_unless_time_is_ignored():
    prices = pd.Series(np.arange(100.0) % 10, pd.bdate_range("2024-01-01", periods=100))
    assert "--no-time" in find_motifs(prices, window=10, word=2).why_fewer
    assert find_motifs(prices, window=10, word=2, time=False)[0].count == 10


@pytest.mark.parametrize(
    ("window", "message"), [("90min", "no multiple"), ("2h", "fewer than the 4 letters")]
)
def test_a_duration_that_does_not_fit(write, window, message):
    with pytest.raises(InputError, match=message):
        find_motifs(write(iso_lines(hours(48))), window=window, word=4)


def test_interleaved_series_across_files_and_on_disk(write, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 64)
    monkeypatch.setattr(pieces, "_GROUPED_ROWS", 1)
    lines = [f"{t},{name},{t.hour}" for t in hours(72) for name in ("007", "7")]
    paths = [write(lines[:51], "t,id,v"), write(lines[51:], "T,ID,V", "b.csv")]
    found = find_motifs(paths, series_id="id", **DAYS)
    assert [o[:2] for o in found[0].occurrences] == [
        (n, s) for n in ("007", "7") for s in (0, 24, 48)
    ]


def test_a_forgotten_series_id_is_pointed_out(write):
    path = write([f"{t},{name},{t.hour}" for t in hours(72) for name in "xy"], "t,id,v")
    assert "--series-id" in find_motifs(path, **DAYS).notes[-1]


def test_several_numeric_columns_must_be_named(write):
    path = write([f"{t},{t.hour},{t.hour}" for t in hours(48)], "t,north,south")
    with pytest.raises(InputError, match=r"value=.*'north', 'south'"):
        find_motifs(path, **DAYS)
    assert find_motifs(path, value="north,south", **DAYS)[0].series_count == 2


def test_series_at_different_rates_share_a_duration():
    rates = {rate: pd.date_range("2024-01-01", "2024-01-04", freq=rate) for rate in ("1h", "15min")}
    data = {rate: pd.Series(index.hour, index) for rate, index in rates.items()}
    assert find_motifs(data, **DAYS)[0].count == 6
    assert "different intervals" in find_motifs(data, window=24, word=4).notes[0]


def test_a_blank_line_in_a_bare_series_is_a_missing_reading(write):
    found = find_motifs(write(["1", "2", "", "2", "1", "2"], header=None), window=2, word=2)
    assert [o.start for o in found[0].occurrences] == [0, 4] and found.skipped_windows == 1


def test_plain_numbers_as_times(write):
    path = write([f"{n / 10},{n % 4}" for n in range(16) if n != 5], "t,v")
    assert times_of(find_motifs(path, window=4, word=2)) == [0.0, 0.8, 1.2]


def test_suggestions_are_durations(write):
    assert suggest_windows(write(iso_lines(hours(400)))) == ["1d"]


def test_a_date_and_a_numbered_hour(write):
    path = write([f"{t:%Y-%m-%d},{t.hour},{t.hour}" for t in hours(72)], "Date,Hour,load")
    assert find_motifs(path, **DAYS)[0].shape == tuple(range(24))


def test_a_temperature_called_t_is_no_time(write):
    path = write([f"{20 - n % 3},{n % 4}" for n in range(16)], "T,v")
    assert times_of(find_motifs(path, value="v", window=4, word=2)) == [None] * 4


@pytest.mark.parametrize(("first", "missing"), [("NA", []), ("#DIV/0!", []), ("lost", ["lost"])])
def test_a_missing_first_reading_is_not_taken_for_a_name(write, first, missing):
    path = write(["2", "1", "2", "1", "2"], first)
    with pytest.raises(InputError, match="header=False"):
        find_motifs(path, window=2, word=2, missing=missing)
    found = find_motifs(path, window=2, word=2, missing=first, header=False)
    assert [(o.start, found[0].word) for o in found[0].occurrences] == [(2, "ad"), (4, "ad")]
    assert find_motifs(path, window=2, word=2, value=first)[0].word == "da"


def test_readings_in_one_row(write):
    with pytest.raises(InputError, match="one a line"):
        find_motifs(write(["1,2," * 40 + "3"], None), window=2, word=2)


def test_whole_spreadsheet_numbers_in_a_date_column(write):
    path = write([f"{45292 + day},{day % 7}" for day in range(14)], "Date,sales")
    assert times_of(find_motifs(path, window="1w", word=7)) == [
        "2024-01-01T00:00:00",
        "2024-01-08T00:00:00",
    ]


def test_an_empty_id_column_is_named(write):
    path = write([f"{line}," for line in iso_lines(hours(48))], "when,load,id")
    with pytest.raises(InputError, match="No row has both"):
        find_motifs(path, series_id="id", **DAYS)


@pytest.mark.parametrize("index", [["id", "t"], ["t", "id"], ["id"], ["t"]])
def test_a_pandas_index_gives_times_and_ids(index):
    frame = pd.DataFrame(
        [(t, n, t.hour) for t in hours(48) for n in "ab"], columns=["t", "id", "v"]
    )
    expected = find_motifs(frame, series_id="id", **DAYS).to_dict()
    assert find_motifs(frame.set_index(index), series_id="id", **DAYS).to_dict() == expected


def test_pandas_na_among_objects_is_missing():
    found = find_motifs(pd.Series([1, pd.NA, 1, 2, 1, 2], dtype=object), window=2, word=2)
    assert (found.windows, found.skipped_windows) == (2, 1)
