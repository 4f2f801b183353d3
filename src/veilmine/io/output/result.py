"""`Result`: what a search finds, of any kind. It is printed, saved, loaded and applied."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, ClassVar, Self

import pyarrow as pa

from veilmine._runtime.documents import Fields
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Guarantee, Privacy, guarantee_of
from veilmine.io.locations.outputs import Derived, check_output
from veilmine.io.output.printed_table import Displayed
from veilmine.io.output.saved import RESULT
from veilmine.io.output.writing import Writers, save_result
from veilmine.spec import Spec


class Result(Displayed, Derived):
    """The base of every kind's result, whose JSON is one tagged, versioned document."""

    kind: ClassVar[str]
    """The document's tag, and the kind's name in the registry."""
    applies_to: ClassVar[str] = "rows"
    """What each row of `apply` stands for, which is the key of its JSON."""

    privacy: Privacy | None
    extra: Mapping[str, Any]
    """Further JSON keys, such as those of a run across sites."""

    @property
    def guarantee(self) -> Guarantee | None:
        """What protects the figures, with a `kind` and a `summary`; None if nothing does."""
        return guarantee_of(self.privacy)

    @abstractmethod
    def to_arrow(self) -> pa.Table:
        """The patterns as an Arrow table."""

    @abstractmethod
    def _fields(self) -> Fields:
        """The kind's own keys of the document."""

    @classmethod
    @abstractmethod
    def _restore(cls, fields: Fields) -> Self:
        """The result of a document's `fields`, or a `ValueError` that says what is wrong."""

    def _listed(self) -> pa.Table:
        """The table that a command writes, unless other rows are asked for."""
        return self.to_arrow()

    def _writers(self) -> Writers:
        """The formats that it has beside JSON and tables."""
        return {"txt": lambda file: file.write(f"{self}\n".encode())}

    def _applied(self, data: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        """The rows of `apply`, in at least one batch."""
        raise InputError(
            f"Saved {self.kind} cannot be applied to data. Rules, shapes and sequences can."
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints; a figure that is infinite or undefined is None."""
        head = {"format": RESULT.tag, "version": RESULT.version, "kind": self.kind}
        return {**head, "guarantee": self.guarantee, **self._fields()}

    def across(self, facts: Mapping[str, Any]) -> Self:
        """This result with the `facts` of the run across sites that found it, such as `sites`."""
        pooled = copy(self)
        vars(pooled)["extra"] = {**self.extra, **facts}
        if protection := getattr(self, "protection", None):
            vars(pooled)["protection"] = f"{protection} Pooled over {', '.join(facts['sites'])}."
        return pooled

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the result by the extension of `path`, as `-o` does. `load` opens its .json.

        Only with `force` does a result without noise replace a private one.
        """
        noisy = self.privacy is not None and self.privacy.noisy
        check_output(path, self._inputs, protected=noisy, force=force)
        save_result(path, self.to_arrow, self.to_dict, self._writers())

    def apply(self, data: Any, /) -> pa.Table:
        """Apply the patterns to new `data`. Only rules, shapes and sequences can be."""
        return pa.Table.from_batches(list(self._applied(data)))

    def _apply(self, data: Any, options: Spec) -> pa.Table:
        return pa.Table.from_batches(list(self._applied(data, **options.keywords())))
