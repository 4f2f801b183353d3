"""Reading a text file, or a slow stream, as blocks of whole lines."""

import codecs
import csv
import gzip
import io
import re
import select
import sys
import time
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from veilmine.errors import InputError
from veilmine.io.cells import STRAY
from veilmine.io.locations.formats import is_gzipped
from veilmine.io.locations.paths import STANDARD_INPUT, is_stream, source_name

BLOCK_BYTES = 1 << 23
LONGEST_ROW = 1 << 24
_PATIENCE_SECONDS = 0.5
_SCAN_BYTES = 1 << 19


@dataclass(frozen=True, eq=False)
class Block:
    """Whole lines, each ending in a line feed, and the number of the first.

    A large block is searched as bytes in NumPy, which is quicker and lets other threads run.
    """

    text: str
    line: int

    @cached_property
    def encoded(self) -> bytes:
        return self.text.encode(errors="replace")

    @cached_property
    def lines(self) -> int:
        return self.count("\n")

    def count(self, ascii_text: str) -> int:
        """How often a short text occurs."""
        possible = all(character in self.text for character in ascii_text)
        return _count(self.encoded, ascii_text.encode()) if possible else 0

    def with_text(self, text: str) -> "Block":
        return self if text is self.text else Block(text, self.line)

    def after(self, lines: int) -> "Block":
        rest = self.text.split("\n", lines)
        return Block(rest[lines] if len(rest) > lines else "", self.line + lines)

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count("\n", 0, offset)


def text_blocks(path: str, encoding: str) -> Iterator[Block]:
    """The file's text, with one kind of line end, composed accents and no byte-order mark."""
    name, line, rest = source_name(path), 1, ""
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chain(read_chunks(path), [b""]):
        whole = encoding == "utf-8" and line > 1 and not rest and not decoder.getstate()[0]
        if whole and chunk.endswith(b"\n") and chunk.isascii():
            yield (block := _ascii_block(chunk, line))
            line += block.lines
            continue
        try:
            text = rest + decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise _not_text_error(f"{name}, line {line}", encoding) from None
        held = "\r" if chunk and text.endswith("\r") else ""  # Its line feed may come next.
        text = text.removesuffix(held)
        if "\r" in text:
            text = _with_line_feeds(text.encode(errors="replace")).decode()
        if line == 1:
            text = text.removeprefix("\ufeff")
            if text.count("\0", 0, 400) > max(4, len(text[:400]) // 4):
                raise _not_text_error(name, encoding)
        if text and not chunk and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        text, rest = text[:end], text[end:] + held
        if len(rest) > LONGEST_ROW:
            raise InputError(f"{name} has a line of over {LONGEST_ROW >> 20} MB. Is it a table?")
        if text:
            yield (block := Block(unicodedata.normalize("NFC", text), line))
            line += block.lines


def _ascii_block(lines: bytes, line: int) -> Block:
    """The block of whole ASCII lines, which keeps their bytes and so spares three copies."""
    encoded = _with_line_feeds(lines) if b"\r" in lines else lines
    block = Block(encoded.decode(), line)
    vars(block)["encoded"] = encoded
    return block


def _with_line_feeds(encoded: bytes) -> bytes:
    """Every line end as a line feed. Deleting a byte is ten times as fast as replacing a pair."""
    without_returns = encoded.replace(b"\r", b"")
    if len(encoded) - len(without_returns) == _count(encoded, b"\r\n"):
        return without_returns
    return encoded.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _count(encoded: bytes, wanted: bytes) -> int:
    total, width, codes = 0, len(wanted), np.frombuffer(encoded, np.uint8)
    for start in range(0, len(codes) - width + 1, _SCAN_BYTES):
        part = codes[start : start + _SCAN_BYTES + width - 1]
        size = len(part) - width + 1
        found = (part[at : at + size] == code for at, code in enumerate(wanted))
        total += int(np.count_nonzero(reduce(np.logical_and, found)))
    return total


def _not_text_error(where: str, encoding: str) -> InputError:
    return InputError(
        f"{where} is not {encoding} text. Name the file's encoding, as in `--encoding cp1252` or "
        "`--encoding utf-16`. If it is binary, its name must end in .gz, .parquet or .xlsx."
    )


def read_chunks(path: str) -> Iterator[bytes]:
    """A file's bytes, unzipped; those of a stream as they arrive."""
    read = _read_arrived if is_stream(path) else _read_to_line_end
    try:
        with _open(path) as file:
            while chunk := file.read(BLOCK_BYTES) if is_gzipped(path) else read(file):
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"Cannot read {path}: it is cut short, damaged or not gzipped. Copy it again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {source_name(path)}: {error.strerror or error}.") from None


def _open(path: str) -> AbstractContextManager[Any]:
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer if sys.stdin else io.BytesIO())
    return gzip.open(path) if is_gzipped(path) else Path(path).open("rb")


def _read_to_line_end(file: io.BufferedReader) -> bytes:
    """A block and, if it is short, the rest of its last line, so that no text need be moved."""
    start = file.tell()
    file.seek(start + BLOCK_BYTES)
    more = len(file.readline(BLOCK_BYTES >> 6))
    file.seek(start)
    return file.read(BLOCK_BYTES + more)


def _read_arrived(file: io.BufferedReader) -> bytes:
    """Wait for some bytes, then take what else comes within a moment."""
    parts = [file.read1(BLOCK_BYTES)]
    size, deadline = len(parts[0]), time.monotonic() + _PATIENCE_SECONDS
    while parts[-1] and size < BLOCK_BYTES and _has_more(file, deadline - time.monotonic()):
        parts.append(file.read1(1 << 16))
        size += len(parts[-1])
    return b"".join(parts)


def _has_more(file: io.BufferedReader, seconds: float) -> bool:
    try:
        return seconds > 0 and bool(select.select([file], [], [], seconds)[0])
    except OSError:  # Windows cannot wait on a pipe.
        return False


def split_head(blocks: Iterator[Block], lines: int, skip: int | None) -> Block:
    """Take blocks until they hold, below the first `skip` lines, `lines` that are not blank."""
    head = Block("", 1 + (skip or 0))
    enough = re.compile(rf"(?:\s*+.++\n){{{lines}}}")
    for block in blocks:
        head = Block(head.text + block.after(max(0, head.line - block.line)).text, head.line)
        if enough.match(head.text):
            break
    return head


def records(block: Block, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and trimmed cells. This is slow, and meant for small or odd parts."""
    lines = io.StringIO(block.text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = block.line
    try:
        for cells in reader:
            yield line, [cell.strip(STRAY) for cell in cells]
            line = block.line + reader.line_num
    except csv.Error:
        raise _open_quote_error(name, line) from None


def whole_rows(blocks: Iterable[Block], separator: str, name: str) -> Iterator[Block]:
    """The same text, cut so that no block ends inside a quoted cell."""
    rest = Block("", 0)
    for block in blocks:
        if rest.text:
            block = Block(rest.text + block.text, rest.line)
        if '"' not in block.text or (not rest.text and block.count('"') % 2 == 0):
            yield block
            continue
        end = _end_of_rows(block.text, separator)
        rest = Block(block.text[end:], block.line_at(end))
        if len(rest.text) > LONGEST_ROW:
            break
        if end:
            yield Block(block.text[:end], block.line)
    if rest.text:
        raise _open_quote_error(name, rest.line)


def check_quotes(block: Block, separator: str, name: str) -> None:
    """Refuse a stray quote that would swallow the lines up to the next one."""
    end = _end_of_rows(block.text, separator)
    if end < len(block.text):
        raise _open_quote_error(name, block.line_at(end))


def _end_of_rows(text: str, separator: str) -> int:
    mark = re.escape(separator)
    quoted = rf' *+"[^"]*+(?:""[^"]*+)*+" *?(?=[{mark}\n])'
    plain = rf'(?:(?! *")| *"[^"\n]*+(?:""[^"\n]*+)*+")[^{mark}\n]*+'
    cell = f"(?>{quoted}|{plain})"
    found = re.match(rf"(?:{cell}(?:{mark}{cell})*+\n)*+", text)
    return found.end() if found else 0


def _open_quote_error(name: str, line: int) -> InputError:
    return InputError(
        f'{name}, line {line}: a cell opens a quote (") that does not close, or is too long. '
        "Close the quote, and double any quote inside the cell."
    )


def filled_width(cells: list[str]) -> int:
    """The number of cells without the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)
