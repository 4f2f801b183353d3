import pickle
import warnings

import pytest

import veilmine as vm
from veilmine.errors import warn


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Lower `--min-support`.", "Lower min_support=."),
        ("Use `--method apriori`, or `--top 5`.", 'Use method="apriori", or top=5.'),
        ("The first row: add `--no-header`.", "The first row: add header=False."),
        ("Try `--with ITEM` or `--wide`.", "Try with_items=ITEM or wide=True."),
        ("Try `--kind closed|maximal`", 'Try kind="closed" or "maximal"'),
        ("Try `--window 1d` or `--window 1,440`.", 'Try window="1d" or window=1,440.'),
        ("At `--epsilon 1e-05`, add `--decimal ','`", "At epsilon=1e-05, add decimal=','"),
        ("Unknown 'a --top 3' in `--drop`.", "Unknown 'a --top 3' in drop=."),
        ("Run `veilmine learn --seed 1` on my --top 5 list.csv.", None),
    ],
)
def test_marked_options_are_read_as_keywords_and_other_text_is_kept(written, read):
    assert str(vm.InputError(written)) == (read or written)


def test_an_error_carries_the_options_that_it_names():
    error = vm.InputError("Lower `--min-support 0.1`, or add `--no-header` to '--top'.")
    assert error.options == ("min_support", "header")


def test_the_library_speaks_of_keywords_and_the_command_of_flags(veilmine, tmp_path):
    (tmp_path / "t.csv").write_text("1,10\n2,11\n")
    with pytest.raises(vm.InputError, match=r"^max_len= must") as raised:
        vm.frequent_itemsets("t.csv", max_len=0)
    assert str(pickle.loads(pickle.dumps(raised.value))) == f"{raised.value}"
    assert "Error: --max-len must" in veilmine("itemsets t.csv --max-len 0", 2).err
    with pytest.warns(vm.VeilmineWarning, match="add header=False"):
        vm.learn("t.csv")
    assert "add --no-header" in veilmine("learn t.csv -o m.vmine").err


def test_a_filter_matches_the_warning_as_it_is_shown():
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "Add header=False")
        warn("Add `--no-header`.")
        warn("Add `--baskets`.")
    assert [str(each.message) for each in told] == ["Add baskets=True."]
