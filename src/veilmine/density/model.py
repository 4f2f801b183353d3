"""The model as users meet it: it learns rows, answers questions, and is saved and loaded."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.checks import as_texts, whole_number
from veilmine.density.density import Density
from veilmine.density.marginals import marginal_density
from veilmine.density.online.checkpoints import Checkpoints
from veilmine.density.online.single_rows import MOST_HELD, SingleRows
from veilmine.density.online.stream import Stream, configured, read_into
from veilmine.density.query.inference import Estimate, Posterior
from veilmine.density.query.options import SampleOptions, Statements
from veilmine.density.query.requirements import Requirement
from veilmine.density.query.row_scores import lowest_scores, score_data
from veilmine.density.query.sampling import sample_batches
from veilmine.density.revisions import Revision, digest_of, lost_update, updating
from veilmine.density.settings import ModelOptions, Settings
from veilmine.density.storage import StoredModel, read_model, write_model
from veilmine.density.storage import is_model_file as is_model_file
from veilmine.density.summary import describe_model
from veilmine.density.uncertainty.models import answer
from veilmine.errors import InputError, warn
from veilmine.guarantee.privacy import Guarantee, Privacy, guarantee_of
from veilmine.io.locations.outputs import Derived, check_output
from veilmine.io.options import ReadOptions
from veilmine.spec import option, takes


class _OutlierOptions(ReadOptions):
    top: int = option(10, "K", "How many rows.")


class Model(Derived):
    """An online density of a table or of baskets.

    `Model(**options)` is empty and takes the options of `learn`. A model with a `guarantee` is a
    release, which answers every question but learns no more. Threads take turns, and a copy or a
    pickle holds no rows.
    """

    @takes(ModelOptions)
    def __init__(self, options: ModelOptions) -> None:
        """An empty working model, which will learn with these options."""
        self._stream, self._reading = configured(Stream(Settings()), options.keywords())
        self._privacy: Privacy | None = None
        self._single_rows = SingleRows()
        self._revisions: dict[str, Revision] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        stream = self._settled().flushed
        return {"_stream": stream, "_reading": self._reading, "_privacy": self._privacy}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Model()), **state)

    def __repr__(self) -> str:
        if not self._settled().seen:
            return "<veilmine.Model: empty>"
        kind = "items" if self.density.domain.baskets else "columns"
        protection = self._privacy.kind if self._privacy else "no formal guarantee"
        return f"<veilmine.Model: {self.rows:,} rows, {len(self.columns)} {kind}, {protection}>"

    @property
    def guarantee(self) -> Guarantee | None:
        """What protects a release, with a `kind` and a `summary`; None for a working model."""
        return guarantee_of(self._privacy)

    @property
    def privacy(self) -> Privacy | None:
        """For Veilmine's own modules; not part of the stable interface."""
        return self._privacy

    @property
    def rows(self) -> int:
        """The rows learned. With a half-life, what they still weigh; under DP, a noisy count."""
        return round((self.density.weighted or self.density).rows) if self._settled().seen else 0

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns, or of the items that a basket model holds."""
        return self.density.domain.names

    @property
    def density(self) -> Density:
        """For Veilmine's own modules; not part of the stable interface."""
        return self._settled().density()

    @takes(ModelOptions)
    def learn_many(self, data: Any, options: ModelOptions) -> None:
        """Learn more rows from `data`, as `learn` takes it. If that fails, none is learned.

        An option that is left out stays as the model has it.
        """
        self._require_working("learn")
        with self._lock:
            stream, reading = configured(self._settled(), {**self._reading, **options.keywords()})
            self._stream = read_into(stream, data, reading).checked()
            self._made_from([data, *options.files()])

    def learn_one(self, row: Mapping[str, Any] | Iterable[str]) -> None:
        """Learn one `row`, given as a mapping in which absent columns are empty, or one basket."""
        self._require_working("learn")
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise InputError(f"learn_one takes a mapping or a list of items, not {row!r}.")
        row = dict(row) if isinstance(row, Mapping) else list(row)
        with self._lock:
            stream = self._stream
            if not stream.seen or stream.baskets == isinstance(row, dict):
                self.learn_many([row])
                return
            if isinstance(row, dict) and (stream.weighted or tuple(row) != stream.names):
                row = stream.row_of(row, self._reading)
            if not self._single_rows.hold(row, None if stream.weighted else stream.headroom):
                self._stream = read_into(self._settled(), [row], {}).checked()
                self._single_rows = SingleRows()
            elif len(self._single_rows.rows) >= min(MOST_HELD, stream.rows_to_block_end):
                self._settled()

    def probability(self, items: Statements, *, given: Statements = None) -> float:
        """The probability of all the `items` together, `given` some evidence.

        Both are items (`"age>=30"`, `"job=nurse"`) or a mapping from columns to a value, a list of
        alternatives, a range `(low, high)` that excludes `high`, or, for baskets, True or False.
        Soft evidence states new probabilities: `"job=nurse@0.7"` or `{"job": {"nurse": 0.7}}`.
        """
        return Posterior.given(self.density, given).probability(items).probability

    def query(self, items: Statements, *, given: Statements = None) -> Estimate:
        """The probability of the `items`, `given` some evidence, with its 95% interval."""
        return answer(Posterior.given(self.density, given), self._privacy, items)

    @takes(SampleOptions)
    def sample(self, spec: SampleOptions) -> pa.Table:
        """Synthetic rows as an Arrow table; baskets are its one column, `items`."""
        return pa.Table.from_batches(self.sample_batches(**spec.keywords()))

    @takes(SampleOptions)
    def sample_batches(self, spec: SampleOptions) -> Iterator[pa.RecordBatch]:
        """The rows of `sample`, a batch at a time."""
        density, labels = self.density, self._stream.settings.categorical
        required = [Requirement.parse(each, density.domain) for each in as_texts(spec.require)]
        return sample_batches(
            Posterior.given(density, spec.given), spec.n, spec.seed, required, labels
        )

    @takes(ReadOptions)
    def score_samples(self, data: Any, reading: ReadOptions) -> Floats:
        """The natural logarithm of the probability of each row of `data`, in order."""
        density = self.density
        return score_data(density, data, self._stream.settings.reading(reading.keywords()))

    @takes(_OutlierOptions)
    def outliers(self, data: Any, options: _OutlierOptions) -> pa.Table:
        """The `top` least probable rows of `data`, lowest first, as `row` and `log_density`.

        Rows are counted from 0.
        """
        top = whole_number("The number of outliers", options.top, 1, 10**12)
        return lowest_scores(self.score_samples(data, **options.keywords(ReadOptions)), top)

    def marginal(self, *, columns: Sequence[str] = (), drop: Sequence[str] = ()) -> "Model":
        """A new model of the `columns`, or of all but those to `drop`. The rest are summed out."""
        settings = self._settled().settings
        density = marginal_density(self.density, ReadOptions(columns=columns, drop=drop), settings)
        privacy = self._privacy and replace(self._privacy, derived=True)
        return model_of(density, settings, privacy=privacy)

    def describe(self) -> dict[str, Any]:
        """What `veilmine inspect` shows, as plain values."""
        return describe_model(self._settled().flushed, self.guarantee)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model to `path`, atomically. A new file is readable by its owner alone.

        A model that was read from `path` and has learned since never replaces a later update.
        None replaces a ledger or its own data, and only with `force` a working model a release.
        """
        check_output(path, self._inputs, release=self._privacy is not None, force=force)
        if os.path.realpath(path) not in self._revisions:
            _save(self._settled(), self._privacy, path)
            return
        with self._lock, updating(path):
            stream, known = self._settled(), self._revisions[os.path.realpath(path)]
            if not known.outdated(path) or (stream.seen == known.seen and not known.written):
                self._save_revision(stream, path)
            elif stream.seen == known.seen:
                warn(f"{path} has changed since this model was saved there, and is left as it is.")
            else:
                raise lost_update(path)

    def _save_revision(self, stream: Stream, path: str | os.PathLike[str]) -> None:
        _save(stream, self._privacy, path)
        self._revisions[os.path.realpath(path)] = Revision(digest_of(path), stream.seen, True)

    def _settled(self) -> Stream:
        """The stream, once it has taken in the rows that came one at a time."""
        if self._single_rows.rows:
            with self._lock:
                if rows := self._single_rows.rows:
                    stream = read_into(self._stream, rows, {}).checked()
                    self._stream, self._single_rows = stream, SingleRows()
        return self._stream

    def _require_working(self, action: str) -> None:
        if self._privacy is not None:
            raise InputError(
                f"A release cannot {action}, as its guarantee would no longer hold. Use the "
                "working model or the data. A private release can take new rows by `--update` "
                "with `--epsilon`."
            )


def learn(
    data: Any,
    *,
    start: Model | None = None,
    saving: tuple[str | os.PathLike[str], float] | None = None,
    **options: Any,
) -> Model:
    """A working model of the rows of `start` and the data; `saving` is a path and a period.

    The caller holds the lock on that path.
    """
    if start is not None:
        start._require_working("learn")
    model = Model()
    stream, reading = configured((start or model)._settled(), options)
    model._revisions = dict(start._revisions) if start else {}
    if saving is None:
        stream = read_into(stream, data, reading)
    else:
        path, seconds = saving
        if (known := model._revisions.get(os.path.realpath(path))) and known.outdated(path):
            raise lost_update(path)
        saver = Checkpoints(lambda state: model._save_revision(state, path), str(path), seconds)
        stream = saver.run(partial(read_into, stream, data, reading), stream.seen)
    stream.density()  # Faults in the data belong to this call, not to the first query.
    model._stream = stream.flushed
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Open the model or release that is saved at `path`."""
    digest, stored = digest_of(path), read_model(path)
    if stored.privacy and not stored.privacy.meaningful:
        warn(f"{path}: {stored.privacy.promise}")
    model = model_of(stored.density, stored.settings, stored.left_out, privacy=stored.privacy)
    model._stream = replace(model._stream, seen=stored.seen)
    model._revisions[os.path.realpath(path)] = Revision(digest, stored.seen)
    return model


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise InputError("This needs a model or the path of one. Make it with `learn` first.")
    return model if isinstance(model, Model) else load(model)


def merge(parts: Sequence[Model]) -> Model:
    """One working model of the rows of several. It takes its settings from the first."""
    if not parts:
        raise InputError("Name at least one model to merge.")
    streams = [part._settled().flushed for part in parts]
    merged = Model()
    merged._stream = Stream.merged(streams)
    merged._revisions = {path: each for part in parts for path, each in part._revisions.items()}
    return merged


def model_of(
    density: Density,
    settings: Settings,
    left_out: tuple[str, ...] = (),
    *,
    privacy: Privacy | None = None,
) -> Model:
    """A model around a finished density; with `privacy`, a release."""
    model = Model()
    model._stream = Stream(
        settings, density, max(round((density.weighted or density).rows), 1), left_out
    )
    model._privacy = privacy
    return model


def release_settings(model: Model) -> Settings:
    """Those of a model's settings that a release needs, all of which its user chose."""
    own = model._settled().settings
    return Settings(
        chains=own.chains,
        seed=own.seed,
        bins=own.bins,
        missing=own.missing,
        row_weight=own.row_weight,
        spellings=own.spellings,
    )


def settings_for(
    start: Model | None, given: Mapping[str, Any]
) -> tuple[Settings, Mapping[str, Any]]:
    """The settings of `start` as the keywords change them, and the keywords for reading."""
    if start is not None:
        start._require_working("learn")
    stream, reading = configured((start or Model())._settled(), given)
    return stream.settings, reading


def _save(stream: Stream, privacy: Privacy | None, path: str | os.PathLike[str]) -> None:
    density, left_out = stream.density(), stream.flushed.left_out
    write_model(StoredModel(density, stream.settings, stream.seen, left_out, privacy), path)
