"""Reading Stata, SPSS and SAS files through pyreadstat, a chunk of rows at a time."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa

from veilmine.errors import InputError, import_extra
from veilmine.io.locations.formats import is_gzipped
from veilmine.io.names import Pick, distinct_names
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import Batches, TypedFile, batch_rows
from veilmine.io.readers.statistical.variables import Variable, variables_of

_XPORT_RECORD = 80
_ICONV_NAMES = {"utf-8-sig": "utf-8", "mac-roman": "macintosh", "mac-latin2": "mac-centraleurope"}
"""ReadStat decodes with iconv, which spells most other encodings as Python does, with hyphens."""


@dataclass(frozen=True)
class StatisticalFile(TypedFile):
    """A file with a code book. Labels stand in for codes, and declared missing values are null."""

    encoding: str | None = None
    """In place of the one that the file states."""
    program: ClassVar[str]
    function: ClassVar[str]
    """The function of pyreadstat that reads the format."""

    def under(self, options: ReadOptions) -> Self:
        if (named := options.encoding) is None:
            return self
        spelled = re.sub(r"^iso(?=\d)", "iso-", named.replace("_", "-"))
        return replace(self, encoding=_ICONV_NAMES.get(named, spelled))

    def read(self, pick: Pick) -> Batches:
        variables, stated_rows = self._head()
        picked = list(pick(variables))
        chosen = [variables[name] for name in picked]
        names, step = [each.name for each in chosen], batch_rows(len(picked))
        done, count = 0, step
        while count == step and done != stated_rows:
            cells, _ = self._parse(
                usecols=names, row_offset=done, row_limit=step, disable_datetime_conversion=True
            )
            done += (count := len(cells[names[0]]))
            columns = [each.column(cells.pop(each.name)) for each in chosen]
            if count:
                yield pa.RecordBatch.from_arrays(columns, names=picked)
        if done < (stated_rows or 0):
            raise self._unreadable("it has fewer rows than it states")

    def declared_types(self) -> dict[str, str]:
        return {name: str(each.type) for name, each in self._head()[0].items()}

    def code_book(self) -> dict[str, tuple[str, ...]]:
        variables = self._head()[0].items()
        return {name: tuple(each.labels.values()) for name, each in variables if each.labels}

    def _head(self) -> tuple[dict[str, Variable], int | None]:
        """The columns by name, and the number of rows if the file states it."""
        if is_gzipped(self.path):
            raise InputError(f"Cannot read {self.path} while it is compressed. Unpack it first.")
        metadata = self._metadata()
        if self._is_cut_off():
            raise self._unreadable("its end is missing")
        formats = {}
        for catalog in self.companions():
            formats = SasCatalog(catalog, encoding=self.encoding).formats()
        variables = variables_of(metadata, self.program, formats)
        names = distinct_names(each.name for each in variables)
        return dict(zip(names, variables, strict=True)), metadata.number_rows or None

    def _metadata(self) -> Any:
        return self._parse(metadataonly=True)[1]

    def _is_cut_off(self) -> bool:
        """Whether the file ends early in a way that ReadStat lets pass."""
        return False

    def _parse(self, **keywords: Any) -> Any:
        library = import_extra("pyreadstat", f"Reading {self.program} files", "stats")
        read = getattr(library, self.function)
        try:
            return read(self.path, output_format="dict", encoding=self.encoding, **keywords)
        except (library.ReadstatError, library.PyreadstatError, UnicodeError, OSError) as error:
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                raise InputError(
                    f"Cannot decode the text in {self.path}. Name its `--encoding`, such as cp1252."
                ) from None
            raise self._unreadable(str(error)) from None

    def _unreadable(self, reason: str) -> InputError:
        return InputError(
            f"Cannot read {self.path} as {self.program} data ({reason[:200]}). "
            "If it is cut off, copy or export it again."
        )


class StataFile(StatisticalFile):
    """A `.dta` file."""

    program, function = "Stata", "read_dta"

    def _is_cut_off(self) -> bool:
        # The value labels come last, so a cut there would turn labels back into codes.
        with Path(self.path).open("rb") as file:
            tagged = file.read(11) == b"<stata_dta>"
            file.seek(-12, os.SEEK_END)
            return tagged and file.read() != b"</stata_dta>"


class SpssFile(StatisticalFile):
    """A `.sav` or `.zsav` file."""

    program, function = "SPSS", "read_sav"

    def _metadata(self) -> Any:
        return self._parse(metadataonly=True, user_missing=True)[1]


class SasFile(StatisticalFile):
    """A `.sas7bdat` file, whose labels are in a catalog beside it."""

    program, function = "SAS", "read_sas7bdat"

    def companions(self) -> list[str]:
        file = Path(self.path)
        catalogs = (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat"))
        return [str(each) for each in catalogs if each.is_file()][:1]


class SasTransportFile(SasFile):
    """An `.xpt` file, which does not state how many rows it has."""

    function = "read_xport"

    def _is_cut_off(self) -> bool:
        return Path(self.path).stat().st_size % _XPORT_RECORD != 0


class SasCatalog(StatisticalFile):
    """A `.sas7bcat` file, which holds labels and no rows."""

    program, function = "SAS", "read_sas7bcat"

    def formats(self) -> dict[str, Any]:
        """The labels of each format, by code."""
        return {name.upper(): labels for name, labels in self._parse()[1].value_labels.items()}
