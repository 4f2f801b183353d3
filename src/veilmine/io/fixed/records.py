"""The fixed grammar of delimited text: where a record ends, and what its cells are.

A cell is quoted if it starts with a quote and its next undoubled quote ends it. Any other quote is
an ordinary character. Arrow's CSV parser is not used, as it refuses a whole block for one row.
"""

import codecs
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints, starts_of
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.csv.blocks import read_chunks
from veilmine.io.locations.paths import source_name

SEPARATORS = "\t;|,"
"""In order of preference: a comma also turns up inside numbers and names."""

_INSIDE_QUOTES = '[^"]*+(?:""[^"]*+)*+'
_SHIFTING_ENCODINGS = ("iso2022", "hz", "utf-7", "unicode-escape", "raw-unicode", "idna", "puny")


def decoded(path: str, encoding: str) -> Iterator[str]:
    """A file's text in blocks of whole lines. Bytes that are not text become U+FFFD."""
    if encoding.startswith(_SHIFTING_ENCODINGS):
        raise InputError(
            f"In {encoding}, one row can change how the next is read. Save the file as UTF-8."
        )
    characters = codecs.getincrementaldecoder(encoding)("replace")
    decoder, rest = io.IncrementalNewlineDecoder(characters, translate=True), ""
    for chunk in chain(read_chunks(path), [b""]):
        try:
            text = rest + decoder.decode(chunk, final=not chunk).replace("\ufeff", "")
        except UnicodeError:
            raise InputError(
                f"{source_name(path)} lacks the byte-order mark of {encoding}. Check `--encoding`."
            ) from None
        if text and not chunk and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        text, rest = text[:end], text[end:]
        if text:
            yield unicodedata.normalize("NFC", text)


def below(blocks: Iterable[str], lines: int) -> Iterator[str]:
    """The text without its first `lines` lines."""
    for text in blocks:
        *skipped, rest = text.split("\n", lines)
        lines -= len(skipped)
        if rest:
            yield rest


def records(blocks: Iterable[str], separators: str) -> Iterator[pa.Array]:
    """Arrays of records: lines, joined where a quoted cell holds a line break."""
    held, undecided = bytearray(), 0
    for text in chain(blocks, [None]):
        held += (text or "").encode(errors="replace")
        # Waiting for twice the text keeps the search for a closing quote linear.
        if held and (text is None or len(held) >= 2 * undecided):
            found, end = _whole_records(bytes(held), separators, final=text is None)
            del held[:end]
            undecided = len(held)
            for start in range(0, len(found), 1 << 18):
                yield pc.ascii_rtrim(found.slice(start, 1 << 18), "\n").cast(pa.string())


def _whole_records(text: bytes, separators: str, *, final: bool) -> tuple[pa.Array, int]:
    """The records that later text cannot change, and where they end."""
    starts = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1)
    kept = np.ones(len(starts), np.bool_)
    if b'"' in text:
        marks = _escaped(separators)
        cell = rf'(?: *"(?:[^"]|"")*" *| *(?:[^ "{marks}][^{marks}]*)?)'
        closed = matches(_cut(text, starts), rf"^{cell}(?:[{marks}]{cell})*\n$")
        unfinished = "" if final else rf'| *"{_INSIDE_QUOTES}\Z'
        cell = rf'(?> *"{_INSIDE_QUOTES}" *?(?=[{marks}\n]){unfinished}|[^{marks}\n]*+)'
        record = re.compile(rf"{cell}(?:[{marks}]{cell})*+\n".encode())
        for line in np.flatnonzero(~closed).tolist():
            if kept[line]:
                found = record.match(text, starts[line])
                kept[line + 1 : np.searchsorted(starts, found.end()) if found else None] = False
    return _cut(text, starts[kept]), int(starts[kept][-1])


def _cut(text: bytes, starts: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(starts.astype(np.int64)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(starts) - 1, buffers)


def _escaped(separators: str) -> str:
    return "".join(rf"\x{ord(mark):02x}" for mark in separators)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Which texts hold the regular expression; a null holds none."""
    return flags_of(pc.match_substring_regex(texts, pattern))


def cells_of(record: str, separator: str) -> list[str]:
    """One record's cells, without their quotes. A run of spaces separates as one."""
    mark = _escaped(separator)
    between = " ++" if separator == " " else mark
    cell = rf'(?: *"({_INSIDE_QUOTES})" *?(?={mark})|([^{mark}]*+)){between}'
    record = record.strip(" ") if separator == " " else record
    found = re.findall(cell, record + separator)
    return [quoted.replace('""', '"') or plain for quoted, plain in found]


def split(rows: pa.Array, separator: str) -> pa.ListArray:
    """`cells_of` each record. Arrow splits those in which no quote hides anything."""
    bare, hard = rows, np.empty(0, np.int64)
    if separator == " ":
        bare = pc.replace_substring_regex(pc.ascii_trim(rows, " "), "  +", " ")
    if (quoted := matches(rows, '"')).any():
        mark = _escaped(separator)
        cell = f'(?:"[^"{mark}]*"|[^"{mark}]*)'
        hard = np.flatnonzero(quoted & ~matches(bare, f"^{cell}(?:{mark}{cell})*$"))
        bare = pc.replace_substring(bare, '"', "")
    slow = [cells_of(row, separator) for row in rows.take(arrow_numbers(hard)).to_pylist()]
    return replaced(pc.split_pattern(bare, separator), hard, list_array(slow))


def split_by_best(
    rows: pa.Array, whole: pa.ListArray, score: Callable[[pa.ListArray], Ints], spaced: Flags
) -> pa.ListArray:
    """Each record split at the one of its own separators that scores best, or else `whole`.

    A record with none of `SEPARATORS` is split at spaces if it is among the `spaced`.
    """
    bare = pc.replace_substring_regex(rows, '"[^"]*"', "x") if matches(rows, '"').any() else rows
    best = np.full(len(rows), -1, np.int64)
    for separator in SEPARATORS + " ":
        holds = matches(bare, _escaped(separator))
        at = np.flatnonzero(holds & spaced & (best < 0) if separator == " " else holds)
        if len(at):
            cells = split(rows.take(arrow_numbers(at)), separator)
            scores = score(cells)
            better = np.flatnonzero(scores > best[at])
            best[at[better]] = scores[better]
            whole = replaced(whole, at[better], cells.take(arrow_numbers(better)))
    return whole


def replaced(array: pa.Array, places: Ints, others: pa.Array) -> pa.Array:
    """The array with `others` at the ascending `places`."""
    if len(places) in (0, len(array)):
        return others if len(places) else array
    order = np.arange(len(array))
    order[places] = len(array) + np.arange(len(places))
    return pa.concat_arrays([array, others]).take(arrow_numbers(order))


def list_array(rows: Sequence[Sequence[str]]) -> pa.ListArray:
    offsets = arrow_numbers(starts_of([len(row) for row in rows]).astype(np.int32))
    return pa.ListArray.from_arrays(offsets, text_array(list(chain.from_iterable(rows))))


def lengths_of(rows: pa.ListArray) -> Ints:
    return np.diff(numbers_of(rows.offsets)).astype(np.int64)


def column_at(rows: pa.ListArray, place: int) -> pa.Array:
    """Each row's cell at a place; null in a row that is too short."""
    places = numbers_of(rows.offsets)[:-1] + place
    return rows.values.take(arrow_numbers(places, valid=lengths_of(rows) > place))
