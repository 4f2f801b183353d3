"""A site with names of its own gives what it would give with the agreed ones."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import veilmine as vm
from tests.federation.sites import SEARCH, pooled_facts, share_series, write_series
from tests.guarantee.test_privacy import private
from veilmine.cli.main import run

SCHEMA = {
    "fields": [
        {"name": "sex", "constraints": {"enum": ["female", "male"]}},
        {"name": "pay", "constraints": {"enum": ["<=50K", ">50K"]}},
        {
            "name": "kg",
            "type": "number",
            "constraints": {"minimum": 0, "maximum": 200},
            "cuts": [70],
        },
    ]
}
AGREED = "sex,pay,kg,who\nfemale,<=50K,60.5,a\nfemale,>50K,,a\nmale,>50K,70.5,b\n"
# `sex` is a column that the renamed one must displace.
OWN = "Geschlecht;Lohn;Gewicht;Wer;sex\nw;1;60,5;a;x\nW;2;999;a;x\nm;2;70,5;b;x\n"
NAMES = {
    "rename": {"geschlecht": "sex", "Lohn": "pay", "Gewicht": "kg", "Wer": "who"},
    "recode": {
        "sex": {"w": "female", "W": "female", "m": "male"},
        "Lohn": {1: "<=50K", 2: ">50K"},
        "kg": {999: None},
    },
}
PATTERNS = [["sex=female"], ["sex=male", "pay=>50K"], ["kg>=70"]]
RELEASED = {"guarantee": private().to_dict()}
LISTED = {"itemsets": [{"items": items, "support": 0.5} for items in PATTERNS], **RELEASED}


def supports(found):
    return [each["support"] for each in found.to_dict()["itemsets"]]


@pytest.fixture
def share_three(serve):
    sites = serve(3)

    def share(agreed, own, names, suffix="csv", **options):
        for site in sites:
            file = site.card.with_name("rows.csv")
            file.write_text(own if site is sites[1] else agreed)
            mine = options | names if site is sites[1] else options
            if site is sites[1] and suffix == "parquet":
                pd.read_csv(file, sep=";", decimal=",").to_parquet(
                    file := file.with_suffix(".parquet")
                )
            site.share("rows", file, allow_exact_counts=True, **mine)
        return sites

    return share


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_is_renamed_and_recoded_in_every_kind_of_run(share_three, no_noise, suffix):
    ann, bob, _ = share_three(AGREED, OWN, NAMES, suffix)
    assert not bob.check("rows", schema=SCHEMA)["problems"]
    expected = pytest.approx([2 / 3, 1 / 3, 1 / 3], abs=1e-3)
    assert supports(ann.confirm("rows", LISTED, schema=SCHEMA)) == expected
    assert supports(ann.confirm("rows", LISTED, schema=SCHEMA, epsilon=1)) == expected
    model = ann.learn("rows", schema=SCHEMA).model
    assert model.probability("sex=female") == pytest.approx(2 / 3, abs=0.05)


def test_persons_are_named_as_the_files_name_them(share_three, no_noise):
    ann, *_ = share_three(AGREED, OWN, NAMES | {"person": "Wer"}, person="who")
    found = ann.confirm("rows", LISTED, schema=SCHEMA, epsilon=1)
    assert supports(found) == pytest.approx([0.5, 0.5, 0.5])


def test_several_items_may_become_one(share_three, no_noise):
    names = {"rename": {"Milch": "milk", "Vollmilch": "milk", "milk": "powder"}}
    own = "Milch,Vollmilch,tea\ntea,milk\n"
    ann, *_ = share_three("milk,tea\ntea\n", own, names, baskets=True)
    schema = {"fields": [{"name": "item", "constraints": {"enum": ["milk", "tea"]}}]}
    listed = {
        "itemsets": [{"items": [item], "support": 0.5} for item in ("milk", "tea")],
        **RELEASED,
    }
    for options in {}, {"schema": schema, "epsilon": 1}:
        assert supports(ann.confirm("rows", listed, **options)) == [0.5, 1]


def test_a_renamed_column_cannot_be_asked_for_by_its_old_name(share_three):
    ann, *_ = share_three(OWN, OWN, NAMES)
    schema = {"fields": [{"name": "Lohn", "constraints": {"enum": ["1", "2"]}}]}
    with pytest.raises(vm.RefusedError, match=r"bob declined\. Its owner does not share 'Lohn'"):
        ann.learn("rows", schema=schema, epsilon=1)


def test_series_are_brought_to_the_agreed_rate(serve):
    ann, bob, _ = sites = serve(3)
    files = share_series(sites, "load", [9, 9, 9], minutes=60, allow_exact_counts=True)
    before = pooled_facts(vm.find_motifs(files, **SEARCH))
    hourly = pd.read_csv(write_series(files[1], 9, 1, minutes=60), parse_dates=["time"])
    later = hourly.assign(time=hourly.time + pd.Timedelta("30min"))
    own = pd.concat([hourly, later]).rename(columns={"kwh": "Last"}).assign(other=1.0)
    own.to_csv(files[1], index=False)
    bob.share("load", files[1], value="Last", resample="1h", allow_exact_counts=True)
    assert pooled_facts(ann.find_motifs("load", value="kwh", **SEARCH)) == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rename a", "OWN=AGREED"),
        ("--rename a=", "both sides"),
        ("--rename a=x --rename b=X", "twice"),
        ("--rename a=x --rename a=y", "two spellings"),
        ("--rename a=b --person b", "--person"),
        ("--recode x=y", "a column first"),
        ("--recode a:x=y --baskets", "use --rename"),
    ],
)
def test_bad_names_are_refused(tmp_path, capsys, flags, cause):
    vm.Site.create(tmp_path / "site", name="west", address="127.0.0.1:1")
    (file := tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    assert run(["site", "share", str(tmp_path / "site"), "rows", str(file), *flags.split()]) == 2
    assert cause in capsys.readouterr().err


def test_the_flags_store_what_the_sample_holds(tmp_path):
    samples = Path(__file__).parents[2] / "samples"
    folder = shutil.copytree(samples / "site-v1", tmp_path / "site")
    shutil.copy(samples / "dataset-2.json", folder / "datasets" / "visits.json")
    (file := tmp_path / "rows.csv").write_text(OWN)
    flags = "--person Wer --max-rows 5 --rename Lohn=pay --recode pay:1=<=50K --recode pay:>=9="
    assert run(["site", "share", str(folder), "more", str(file), *flags.split()]) == 0
    _, more, visits = vm.Site(folder).describe()["datasets"]
    assert more["local_names"]["recode"] == {"Lohn": {"1": "<=50K", ">=9": ""}}
    assert all(more[key] == visits[key] for key in ("person", "max_rows", "local_names"))
