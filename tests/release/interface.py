"""The public interface of the installed package, as facts that a later release must keep.

A snapshot maps each part to its subjects, and each subject to its facts. To pin a release:

    python -m tests.release.interface tests/release/interface-COMMIT.json
"""

import csv
import inspect
import io
import json
import re
import shlex
import shutil
import socket
import sys
import tempfile
import typing
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import veilmine as vm
from veilmine.cli.main import run

EXAMPLES = Path(__file__).parents[2] / "examples"

_FILE = "header separator encoding decimal skip_rows skip_empty_rows sheet missing"
_TABLE = f"{_FILE} columns drop categorical bins schema baskets"
_LEARNING = f"{_TABLE} basket_id item chains split weights buffer_rows half_life"
_SERIES = "value time series_id date_order timezone"
# What an untyped `**options` takes. An entry is unused once the signature names its keywords.
_UNTYPED = {
    "frequent_itemsets": _LEARNING,
    "association_rules": _LEARNING,
    "evaluate": _LEARNING,
    "write_report": f"{_LEARNING} min_support min_count min_confidence min_lift target prune top "
    "sort_by max_len with_items kind given ranges method window draws tolerance seed",
    "Site.share": f"{_TABLE} {_SERIES}",
    "Site.find_motifs": f"{_SERIES} alphabet radius kernel top min_count step offset normalize "
    "center scale bounds max_windows",
}
# The choices that a flag's help gives in a sentence, and not as `a|b`.
_CHOICES_IN_PROSE = {
    "--format": "table json jsonl csv tsv fimi spmf pmml html",
    "--method": "ison poet apriori moment",
    "--kernel": "triangle epanechnikov uniform",
}
_KEYED_BY_DATA = (".depends_on", ".values", "privacy_levels.letters", "privacy_levels.series")
# How the package itself builds the parts of a result.
_BUILDERS = ("Motifs.parameters.from_dict", "Motifs.privacy.of")
_PROTOCOLS = ("__len__", "__iter__", "__getitem__", "__fspath__", "_repr_html_")
_SMALL = {"columns": ["sex", "smoker", "diagnosis"]}
_MOTIFS = "motifs meter.csv --window 1d --word 4 --series-id meter"
# Private runs get so large a budget that the noise leaves no list empty.
_PRIVATE = "--normalize window --epsilon 20"


def names():
    """The exported names, with the parameters of functions and the members of classes."""
    found = {"veilmine": [*vm.__all__, *["__version__"] * hasattr(vm, "__version__")]}
    for name in vm.__all__:
        thing = getattr(vm, name)
        if inspect.isfunction(thing):
            found[name] = _parameters(name, thing)
        elif inspect.isclass(thing) and issubclass(thing, Exception):
            public = [base.__name__ for base in thing.__mro__ if base.__module__ == "builtins"]
            public += [each for each in vm.__all__ if getattr(vm, each) in thing.__mro__[1:]]
            found[name] = [f"is a {base}" for base in public]
        elif name in ("Model", "Site", "Ledger"):  # Callers construct no other class.
            found[f"{name}()"] = _parameters(name, thing.__init__, bound=True)
    return found


def results():
    """The members, keys and frame columns of what the library returns, by how it is reached."""
    with _workspace():
        model = vm.learn("patients.csv")
        release = vm.protect(model, sensitive="diagnosis", t=0.2)
        private = vm.learn("patients.csv", schema="patients.schema.json", **_SMALL, epsilon=20)
        search = {"window": "1d", "word": 4, "series_id": "meter"}
        motifs = vm.find_motifs("meter.csv", **search, tradeoff=True)
        noisy = vm.find_motifs("meter.csv", **search, normalize="window", epsilon=20)
        tables = {
            "Itemsets": vm.frequent_itemsets(model, top=5),
            "Itemsets with a target": vm.frequent_itemsets(model, top=5, target="smoker"),
            "Rules": vm.association_rules(model, min_support=0.1, min_confidence=0.5),
            "evaluate()": vm.evaluate("patients.csv", min_support=0.2, methods=["ison"], **_SMALL),
            "Motifs": motifs,
        }
        objects = {
            **tables,
            "Model": model,
            "Model.query()": model.query("smoker=yes"),
            "Ledger": vm.Ledger.create("ledger", epsilon=1, delta=1e-6),
            "Site": vm.Site.create("north", name="north", address="127.0.0.1:7400"),
            "Itemsets[]": tables["Itemsets"][0],
            "Rules[]": tables["Rules"][0],
            "evaluate()[]": next(iter(tables["evaluate()"])),
            "Motifs[]": motifs[0],
            "Motifs[].occurrences[]": motifs[0].occurrences[0],
            "Motifs.parameters": motifs.parameters,
            "Motifs.privacy": motifs.privacy,
            "Motifs.scaling": motifs.scaling,
            "Motifs.tradeoff[]": motifs.tradeoff[0],
        }
        documents = {
            **{f"{name}.to_dict()": table.to_dict() for name, table in tables.items()},
            "Model.describe()": model.describe(),
            "Model.guarantee, t-close": release.guarantee,
            "Model.guarantee, private": private.guarantee,
            "Itemsets.guarantee, private": vm.frequent_itemsets(private, top=1).guarantee,
            "Motifs.guarantee": noisy.guarantee,
            "Ledger.describe()": objects["Ledger"].describe(),
            "Site.describe()": objects["Site"].describe(),
            "audit(release)": vm.audit(release),
            "audit(table)": vm.audit("patients.csv", sensitive="diagnosis", **_SMALL),
            "compare()": vm.compare(model, release),
            "draft_schema()": vm.draft_schema("patients.csv"),
        }
        found = {f"keys of {name}": _paths(document) for name, document in documents.items()}
        for name, thing in objects.items():
            found |= _members(name, thing)
        frames = {name: (table, {}) for name, table in tables.items()}
        frames |= {f"Motifs {of}": (motifs, {"rows": of}) for of in ("occurrences", "tradeoff")}
        for name, (table, options) in frames.items():
            found[f"Arrow columns of {name}"] = table.to_arrow(**options).column_names
            found[f"pandas columns of {name}"] = list(table.to_pandas(**options).columns)
            found[f"Polars columns of {name}"] = table.to_polars(**options).columns
        for name, frame in {
            "Model.sample()": model.sample(1),
            "Model.outliers()": model.outliers("patients.csv", top=1),
            "generate_poker()": next(vm.generate_poker(1)),
            "generate_quest()": next(vm.generate_quest(1)),
            "generate_quest(baskets=True)": next(vm.generate_quest(1, baskets=True)),
        }.items():
            found[f"Arrow columns of {name}"] = frame.schema.names
        return found


def commands(path=""):
    """The subcommands, arguments, flags and choices that the help of each command lists."""
    text = _printed(f"{path} --help")
    facts, found = [], {}
    for place, entry in enumerate(_entries(text, "Arguments")):
        facts.append(f"argument {place} is {entry.split()[0].strip('[]{}.')}")
        facts += [f"argument {place} repeats"] * bool(re.match(r"\S+(\.\.\.| <list)", entry))
    for entry in _entries(text, "Options"):
        head = re.split(r"\s{2,}", entry)[0]
        flags = re.findall(r"(?<!\S)--?[a-z][\w-]*", head)
        value = head.rpartition(flags[-1])[2].strip()
        choices = value.strip("[]{}<>").split("|") if "|" in value else []
        choices = [choice for choice in choices if choice == choice.lower()]
        in_prose = _CHOICES_IN_PROSE.get(flags[-1], "").split()
        choices += set(in_prose) & set(re.findall(r"\w+", entry))
        for flag in flags:
            facts.append(f"{flag} VALUE" if value else flag)
            facts += [f"{flag} {choice}" for choice in choices]
    for entry in _entries(text, "Commands"):
        facts.append(name := entry.split()[0])
        found |= commands(f"{path} {name}")
    return {f"veilmine{path}": facts, **found}


def outputs():
    """The JSON keys and CSV columns that the commands print or write."""
    with _workspace():
        for line in (
            "learn patients.csv -o table.vmine",
            "learn baskets.txt --baskets -o baskets.vmine",
            "ledger create ledger --epsilon 100 --delta 1e-6",
            "learn patients.csv --schema patients.schema.json --columns sex,smoker,diagnosis "
            "--epsilon 20 --ledger ledger -o private.vmine",
            "site init north --name north --address 127.0.0.1:7400",
            "site init east --name east --address 127.0.0.1:7401",
            "site trust north east/card.json",
            "site share north load meter.csv --series-id meter --unit kWh",
        ):
            _printed(line)
        protect = "protect table.vmine --sensitive diagnosis --t 0.2 -o close.vmine --format json"
        found = {
            line: _paths(json.loads(_printed(line))) for line in (protect, "schema patients.csv")
        }
        for model in ("table", "baskets", "close", "private"):
            found |= _formats(
                f"inspect {model}.vmine",
                f"itemsets {model}.vmine --top 3",
                f"rules {model}.vmine --min-support 0.1 --min-confidence 0.1 --top 3",
                f"sample {model}.vmine -n 20",
            )
        found |= _formats(
            "itemsets table.vmine --top 3 --target smoker",
            "itemsets patients.csv --top 3 --method apriori",
            *(f"query {model}.vmine smoker=yes" for model in ("table", "close", "private")),
            "score table.vmine patients.csv",
            "score table.vmine patients.csv --outliers 2",
            "audit close.vmine",
            "audit patients.csv --sensitive diagnosis --columns sex,smoker,diagnosis",
            "evaluate patients.csv --min-support 0.2 --method ison --columns sex,smoker",
            "generate quest --rows 2",
            "generate poker --rows 2",
            _MOTIFS,
            f"{_MOTIFS} --occurrences",
            f"{_MOTIFS} --tradeoff",
            f"{_MOTIFS} {_PRIVATE}",
            "ledger show ledger",
            "site show north",
            "site log north",
        )
        for file in ("ledger", "north/card.json"):
            found[f"the file {file}"] = _paths(json.loads(Path(file).read_text()))
        return found


def federation():
    """What runs among three sites on loopback print and return."""
    with _workspace(), ExitStack() as stack:
        with ExitStack() as held:
            sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
            ports = [each.getsockname()[1] for each in sockets]
        sites = [
            vm.Site.create(name, name=name, address=f"127.0.0.1:{port}")
            for name, port in zip(("north", "east", "south"), ports, strict=True)
        ]
        for site in sites:
            site.trust(*(other.card for other in sites))
            site.share("load", "meter.csv", series_id="meter")
            site.share("patients", "patients.csv", allow_exact_counts=True)
        for site in sites[1:]:
            stack.enter_context(site.serving())
        motifs = "federate motifs north load --window 1d --word 4"
        private = f"{motifs} --normalize window --epsilon 1"
        found = {
            line: _paths(json.loads(_printed(f"{line} --format json")))
            for line in (
                motifs,
                private,
                "federate learn north patients --schema patients.schema.json "
                "--columns sex,smoker,diagnosis -o all.vmine",
                "site show north",
                "site log north",
            )
        }
        # Within a site's default budget, the noise may leave no pattern.
        found[private] = {path for path in found[private] if not path.startswith("patterns[]")}
        learned = sites[0].learn("patients", schema="patients.schema.json", **_SMALL)
        return found | _members("Site.learn()", learned)


PARTS = {part.__name__: part for part in (names, results, commands, outputs, federation)}


def missing(pinned, found):
    """The pinned facts of one part that were not found, each with its subject."""
    return [
        f"{subject}: {fact}"
        for subject, facts in pinned.items()
        for fact in facts
        if fact not in found.get(subject, ())
    ]


def _parameters(name, function, *, bound=False):
    """`0:data` is a position, `seed=` a keyword, and `seed?` a parameter that may be left out."""
    facts = ["()"]
    for place, each in enumerate(list(inspect.signature(function).parameters.values())[bound:]):
        if each.kind is each.VAR_POSITIONAL:
            facts.append(f"{place}:*")
        elif each.kind is each.VAR_KEYWORD:
            for keyword, optional in _keywords(name, function, each.annotation).items():
                facts += [f"{keyword}=", *[f"{keyword}?"] * optional]
        else:
            facts += [f"{place}:{each.name}"] * (each.kind is not each.KEYWORD_ONLY)
            facts += [f"{each.name}="] * (each.kind is not each.POSITIONAL_ONLY)
            facts += [f"{each.name}?"] * (each.default is not each.empty)
    return facts


def _keywords(name, function, annotation):
    """The keywords that a `**` parameter takes, and whether each is optional."""
    if isinstance(annotation, str):
        annotation = eval(annotation, inspect.unwrap(function).__globals__)
    if typing.get_origin(annotation) is not typing.Unpack:
        return dict.fromkeys(_UNTYPED.get(name, "").split(), True)
    (keys,) = typing.get_args(annotation)
    return {key: key in keys.__optional_keys__ for key in keys.__annotations__}


def _members(name, thing):
    """An object's public attributes, the parameters of its methods, and how it unpacks."""
    fields = getattr(thing, "_fields", ())
    inherited = set(dir(tuple)) - set(fields) if fields else ()
    public = [each for each in dir(thing) if not each.startswith("_") and each not in inherited]
    public = [each for each in public if f"{name}.{each}" not in _BUILDERS]
    facts = [*public, *(each for each in _PROTOCOLS if hasattr(thing, each))]
    if fields:  # Callers unpack it, so one more field would break them too.
        facts.append(f"unpacks as {', '.join(fields)}")
    found = {f"members of {name}": facts}
    for member in public:
        if inspect.isroutine(inspect.getattr_static(thing, member, None)):
            method = getattr(thing, member)
            if callable(method):
                found[f"{name}.{member}"] = _parameters(f"{name}.{member}", method)
    return found


def _paths(value, prefix=""):
    """The nested keys of a document, such as `patterns[].word`; `*` is a label of the data."""
    if isinstance(value, list | tuple):
        return {path for each in value for path in _paths(each, f"{prefix}[]")}
    found = set()
    for key, each in value.items() if hasattr(value, "items") else ():
        path = f"{prefix}.{'*' if prefix.endswith(_KEYED_BY_DATA) else key}".removeprefix(".")
        found |= {path, *_paths(each, path)}
    return found


def _formats(*lines):
    """The keys of each command line's JSON and JSON Lines, and the columns of its CSV."""
    readers = {
        "json": lambda text: _paths(json.loads(text)),
        "jsonl": lambda text: _paths([json.loads(row) for row in text.splitlines()]),
        "csv": lambda text: next(csv.reader(io.StringIO(text))),
    }
    return {
        f"{line} --format {name}": read(_printed(f"{line} --format {name}"))
        for line in lines
        for name, read in readers.items()
    }


def _entries(text, heading):
    """The entries under a heading of a help page, each with its continuation lines."""
    section = re.search(rf"(?m)^{heading}:\n((?: .*\n)+)", text)
    return re.split(r"(?m)^  (?=\S)", section[1])[1:] if section else []


def _printed(line):
    """The standard output of a command line, which must succeed."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = run(shlex.split(line))
    assert code == 0, f"veilmine {line}: {err.getvalue()}"
    out.seek(0)
    return out.read()


@contextmanager
def _workspace():
    """A temporary working directory that holds the examples."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("ignore", vm.VeilmineWarning)
        shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
        yield


def _snapshot():
    """The text of a snapshot, with one line for each subject."""
    parts = []
    for name, collect in PARTS.items():
        lines = [
            f"    {json.dumps(subject)}: {json.dumps(sorted(set(facts)))}"
            for subject, facts in sorted(collect().items())
        ]
        parts.append(f'  "{name}": {{\n' + ",\n".join(lines) + "\n  }")
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(_snapshot())
