"""The public names as users meet them: in `help`, in a type checker, and when they mistype."""

import inspect
import re
import subprocess
import sys
import typing

import pandas as pd
import pytest

import veilmine as vm
from veilmine.motifs.parameters import KernelName
from veilmine.motifs.words.kernels import KERNELS


def public_callables():
    for name in vm.__all__:
        thing = getattr(vm, name)
        if inspect.isfunction(thing):
            yield name, thing
        elif name == "Model":
            yield name, thing.__init__
        if inspect.isclass(thing) and not issubclass(thing, Exception | tuple):
            for member, method in inspect.getmembers(thing, inspect.isroutine):
                if not member.startswith("_") and method.__module__.startswith("veilmine"):
                    yield f"{name}.{member}", method


CALLABLES = dict(public_callables())
del CALLABLES["Site.find"]  # Its keywords depend on the kind that it is given.


@pytest.mark.parametrize("name", CALLABLES)
def test_every_keyword_is_spelled_out_typed_and_documented(name):
    words = set(re.findall(r"(\w+)[`:=]", inspect.getdoc(CALLABLES[name]) or ""))
    for each in inspect.signature(CALLABLES[name]).parameters.values():
        assert each.kind is not each.VAR_KEYWORD
        if each.kind is each.KEYWORD_ONLY:
            assert each.annotation is not each.empty
            assert each.name in words


def test_the_typed_kernels_are_those_that_exist():
    assert typing.get_args(KernelName) == tuple(KERNELS)


@pytest.mark.parametrize(
    ("name", "keyword", "message"),
    [
        ("learn", "chians", r"learn\(\) .* 'chians'. Did you mean 'chains'\?"),
        ("frequent_itemsets", "min_suport", "Did you mean 'min_support'"),
        ("frequent_itemsets", "min_lift", "'min_lift'"),
        ("evaluate", "method", "Did you mean 'methods'"),
        ("draft_schema", "chains", "'chains'"),
        ("find_motifs", "schema", "'schema'"),
        ("find_motifs", "bins", "'bins'"),
    ],
)
def test_a_keyword_that_means_nothing_is_refused_by_name(name, keyword, message):
    with pytest.raises(TypeError, match=message):
        CALLABLES[name]([1.0, 2.0], **{keyword: 2})


@pytest.mark.filterwarnings("ignore:At this t")
def test_sensitive_columns_may_be_numbered_and_their_values_ordered():
    levels = ["low", "mid", "high"]
    frame = pd.DataFrame([(levels[row % 3], "ab"[row % 2], "xyz"[row % 3]) for row in range(120)])
    assert vm.audit(frame, sensitive=2) == vm.audit(frame, sensitive="2")
    found = vm.audit(frame, sensitive=0, order=levels)
    with pytest.raises(vm.InputError, match="List the values in order="):
        vm.audit(frame, sensitive="0", ordered=levels)
    assert found["t"] == pytest.approx(0.5)
    with pytest.raises(vm.InputError, match="order= contradicts ordered=False"):
        vm.audit(frame, sensitive=0, order=levels, ordered=False)
    release = vm.protect(vm.learn(frame), sensitive=0, t=0.2, order=levels)
    assert release.guarantee["order"] == levels
    with pytest.warns(vm.VeilmineWarning, match="Not used.*drop="):
        assert vm.audit(release, drop=["1"])["holds"]


@pytest.mark.slow
def test_a_type_checker_rejects_mistakes_and_nothing_else(tmp_path):
    lines = [
        "import veilmine as vm",
        "model: vm.Model = vm.learn('t.csv', chains=2, split='gtest', header=False)",
        "first: vm.Itemset = vm.frequent_itemsets(model, kind='closed')[0]",
        "vm.lern('t.csv')  # wrong",
        "vm.learn('t.csv', chians=2)  # wrong",
        "vm.association_rules(model, method='fpgrowth')  # wrong",
        "vm.find_motifs([1.0], bins=3)  # wrong",
    ]
    (tmp_path / "program.py").write_text("\n".join(lines))
    line = [sys.executable, "-m", "mypy", "--strict", str(tmp_path / "program.py")]
    printed = subprocess.run(line, capture_output=True, text=True, check=False).stdout
    rejected = {int(number) for number in re.findall(r"program\.py:(\d+): error", printed)}
    assert rejected == {at for at, text in enumerate(lines, 1) if "wrong" in text}, printed
