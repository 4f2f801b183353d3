"""Reading a text file, or a slow stream, as blocks of whole lines in UTF-8."""

import codecs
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
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.errors import InputError
from veilmine.io.locations.formats import is_gzipped
from veilmine.io.locations.paths import STANDARD_INPUT, is_stream, source_name

BLOCK_BYTES = 1 << 23
LONGEST_ROW = 1 << 24
Bits = NDArray[np.uint64]
_CACHED_BYTES = 1 << 18
_PATIENCE_SECONDS = 0.5
_SHIFTING_ENCODINGS = ("iso2022", "hz", "utf-7", "unicode-escape", "raw-unicode", "idna", "puny")
_TYPOGRAPHIC_MINUS = re.compile(r"\u2212(?<!\w\u2212)(?=\d)")


@dataclass(frozen=True, eq=False)
class Block:
    """Whole lines in UTF-8, each ending in a line feed, and the number of the first."""

    data: bytes
    line: int

    @classmethod
    def of(cls, text: str, line: int) -> "Block":
        """The block of a text, with composed accents and a plain minus before numbers."""
        text = _TYPOGRAPHIC_MINUS.sub("-", unicodedata.normalize("NFC", text.replace("\ufeff", "")))
        return cls(text.encode(errors="replace"), line)

    @cached_property
    def text(self) -> str:
        return self.data.decode()

    @cached_property
    def ends(self) -> Bits:
        return bits_of(self.data, "\n")

    @property
    def lines(self) -> int:
        return int(np.bitwise_count(self.ends).sum())

    def line_at(self, offset: int) -> int:
        return self.line + self.data.count(b"\n", 0, offset)


def bits_of(data: bytes, characters: str) -> Bits:
    """A bit for each byte, set where it is one of the characters."""
    codes, bits = np.frombuffer(data, np.uint8), np.zeros(len(data) // 64 + 1, np.uint64)
    for start, character in product(range(0, len(codes), _CACHED_BYTES), characters):
        found = codes[start : start + _CACHED_BYTES] == ord(character)
        packed = np.packbits(found, bitorder="little")
        bits.view(np.uint8)[start // 8 :][: len(packed)] |= packed
    return bits


def bits_after(bits: Bits, first: int = 0) -> Bits:
    """The bitmask shifted by one, so that it marks the byte after each marked one."""
    shifted: Bits = bits << np.uint64(1)
    shifted[1:] |= bits[:-1] >> 63
    shifted[0] |= first
    return shifted


def text_blocks(path: str, encoding: str, *, private: bool) -> Iterator[Block]:
    """The file's text, with one kind of line end and no byte-order mark.

    Bytes that are not text are an error, or in a `private` run U+FFFD.
    """
    if private and encoding.startswith(_SHIFTING_ENCODINGS):
        raise InputError(
            f"In {encoding}, one row can change how the next is read. Save the file as UTF-8."
        )
    name, line, rest = source_name(path), 1, b""
    decoder = codecs.getincrementaldecoder(encoding)("replace" if private else "strict")
    for chunk in chain(read_chunks(path), [b""]):
        data, plain = chunk, chunk.isascii() and rest.isascii() and encoding == "utf-8"
        if not plain or decoder.getstate()[0]:
            try:
                data = decoder.decode(chunk, final=not chunk).encode(errors="replace")
            except UnicodeError as error:
                line += chunk.count(b"\n", 0, getattr(error, "start", 0))
                raise not_text_error(f"{name}, line {line}", encoding) from None
        data = rest + data
        if not private and line == 1 and data.count(0, 0, 400) > max(4, len(data[:400]) // 4):
            raise not_text_error(name, encoding)
        if not chunk and data and not data.endswith(b"\n"):
            data += b"\n"
        end = data.rfind(b"\n") + 1
        end = max(end, data.rfind(b"\r", end, -1) + 1)  # After the last, a line feed may come.
        data, rest = _with_line_feeds(data[:end]), data[end:]
        if len(rest) > LONGEST_ROW and not private:
            raise InputError(f"{name} has a line of over {LONGEST_ROW >> 20} MB. Is it a table?")
        if data:
            yield (block := Block(data, line) if plain else Block.of(data.decode(), line))
            line += block.lines


def _with_line_feeds(data: bytes) -> bytes:
    """Every line end as a line feed. Deleting a byte is ten times as fast as replacing a pair."""
    if b"\r" not in data:
        return data
    if not (bits_after(bits_of(data, "\r")) & ~bits_of(data, "\n")).any():
        return data.replace(b"\r", b"")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def not_text_error(where: str, encoding: str) -> InputError:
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


def from_line(blocks: Iterable[Block], line: int) -> Iterator[Block]:
    """The text from a line on."""
    for block in blocks:
        if block.line >= line:
            yield block
        elif rest := block.data.split(b"\n", line - block.line)[-1]:
            yield Block(rest, line)


def with_head(blocks: Iterator[Block], lines: int) -> tuple[Block, Iterator[Block]]:
    """A block with the first `lines` lines that are not blank, and all the text again."""
    head, enough = next(blocks, Block(b"", 1)), re.compile(rb"(?:\s*+.++\n){%d}" % lines)
    while not enough.match(head.data) and (more := next(blocks, None)):
        head = Block(head.data + more.data, head.line)
    return head, chain([head], blocks)


def filled_width(cells: list[str]) -> int:
    """The number of cells without the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)
