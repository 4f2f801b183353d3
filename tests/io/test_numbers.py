import math

import pytest

from veilmine.api.itemsets import frequent_itemsets
from veilmine.data.values import numbers_in
from veilmine.io.cells import text_array

pytestmark = pytest.mark.filterwarnings("error::veilmine.errors.VeilmineWarning")

WIDE = {ord(each): ord(each) + 0xFEE0 for each in "0123456789.-"}
SPELLINGS = {
    "dollars": lambda n: f"{'-' * (n < 0)}${abs(n):,.2f}",
    "euros": lambda n: f"{n:_.2f} €".replace(".", ",").replace("_", "."),
    "percent": lambda n: f"{n}%",
    "brackets": lambda n: f"({-n:,.2f})" if n < 0 else f"{n:,.2f}",
    "accounting": lambda n: f"$ ({-n})" if n < 0 else f"$ {n}",
    "trailing minus": lambda n: f"{abs(n)}{'-' * (n < 0)}",
    "full width": lambda n: str(n).translate(WIDE),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_dressed_column_gets_the_bins_of_the_plain_one(tmp_path, spelling):
    def mined(spell):
        rows = [f"{n % 2};{spell(n * 61.25 - 1500)}\n" for n in range(60)]
        (tmp_path / "t.csv").write_text("".join(["odd;cost\n", *rows]), "utf-8")
        return list(frequent_itemsets(tmp_path / "t.csv", method="apriori", min_count=1))

    assert mined(SPELLINGS[spelling]) == mined(str)


def test_a_few_amounts_are_labels_as_written():
    found = frequent_itemsets({"tax": ["7%", "19%", "7%"]}, method="apriori", min_count=1)
    assert [items for items, _ in found] == [("tax=7%",), ("tax=19%",)]


@pytest.mark.parametrize("text", ["10²", "½", "1-2", "-5-", "(-5)", "$", "$5%", "(5", "5 kg", "."])
def test_other_text_is_no_number(text):
    plain, other = numbers_in(text_array(["1e3", text]))
    assert (plain, math.isnan(other)) == (1000, True)
