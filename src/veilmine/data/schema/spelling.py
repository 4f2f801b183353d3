"""`Spelling`: the keys of a schema's field that say how its cells are written."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import msgspec

from veilmine.errors import InputError
from veilmine.io.times.scales import Scale


class Spelling(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """How a field's cells are written, under the names of the Table Schema specification."""

    missing_values: tuple[str, ...] | None = None
    """These replace the schema's own."""
    true_values: tuple[str, ...] = ("true", "True", "TRUE", "1")
    false_values: tuple[str, ...] = ("false", "False", "FALSE", "0")
    decimal_char: str | None = None
    group_char: str | None = None
    bare_number: bool = True
    format: str | None = None
    """A pattern for `strptime`."""

    @property
    def has_marks(self) -> bool:
        return bool(self.decimal_char or self.group_char or not self.bare_number)

    def checked(self, where: str) -> "Spelling":
        """The spelling, unless its keys contradict each other or its format cannot be read."""
        if set(self.true_values) & set(self.false_values):
            raise InputError(f"the trueValues and falseValues of {where} share a value.")
        if (self.decimal_char or ".") == self.group_char:
            raise InputError(f"the decimalChar and groupChar of {where} must differ.")
        if re.search(r"[\d+-]", f"{self.decimal_char}{self.group_char}"):
            raise InputError(f"the decimalChar and groupChar of {where} cannot be digits or signs.")
        if self.format is not None:
            try:
                example = datetime.fromisoformat("2021-03-14T15:09:26+00:00").strftime(self.format)
                datetime.strptime(example, self.format if "%" in self.format else "%")
            except (ValueError, re.error):
                raise InputError(
                    f'the format of {where} must be "default", "any" or a pattern such as '
                    f'"%d/%m/%Y", not {self.format!r:.60}.'
                ) from None
        return self

    def number_reader(self) -> Callable[[str], str | None]:
        """A function that respells a number with no grouping and a decimal point, or is None."""
        point, group = self.decimal_char or ".", self.group_char or ""
        inside = "[ \xa0\u2009\u202f]" if group.isspace() else re.escape(group)
        digits = rf"\d+(?:{inside}\d+)*" if group else r"\d+"
        number = rf"((?:{digits})?)(?:{re.escape(point)}(\d+))?([eE][+-]?\d+)?"
        before, after = ("", "") if self.bare_number else (r"[^\d+-]*?", r"\D*")
        pattern = re.compile(rf"{before}([+-]?){before}(?={re.escape(point)}?\d){number}{after}")

        def read(text: str) -> str | None:
            if len(text) > 100 or not (found := pattern.fullmatch(text)):
                return None
            whole, fraction = re.sub(r"\D", "", found[2]) or "0", found[3] and f".{found[3]}"
            return found[1].strip("+") + whole + (fraction or "") + (found[4] or "")

        return read

    def date_text(self, text: str, scale: Scale) -> str:
        """A cell in ISO form if it fits the format, and otherwise as it is."""
        with suppress(ValueError, OverflowError):
            when = datetime.strptime(text, self.format or "").replace(tzinfo=None)
            return when.isoformat() if scale.calendar else when.time().isoformat()
        return text


PLAIN = Spelling()


def with_joined_accents(text: str) -> str:
    """The text with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text)
