"""A policy that was cut short stops the site, and other damage stops no more than it must."""

import shutil
from pathlib import Path

import pytest

import veilmine as vm
from tests.federation.runs.test_refusals import logged, refusal
from tests.federation.sites import SEARCH, share_series
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import TEMPLATE, read_policy

SAMPLES = Path(__file__).parents[2] / "samples"
OLD = (SAMPLES / "site-v1" / "site.toml").read_text()
STRICT = "[datasets.load]\nrequire_dp = true\ncolluders = 12\n"


def cuts_that_open(folder, text):
    """The policy of `load` in each start of the text that is not refused."""
    opened = {}
    for length in range(len(text.rstrip())):
        folder.policy_file.write_text(text[:length])
        try:
            opened[length] = folder.policies().policy_of("load")
        except vm.InputError as error:
            assert "site.toml" in str(error)
    return opened


def test_a_policy_cut_anywhere_is_refused(tmp_path):
    text = TEMPLATE.format(listen="a:1").replace("[end]", f"{STRICT}[end]")
    assert not cuts_that_open(Folder(tmp_path), text)


def test_settings_below_the_end_line_are_refused(tmp_path):
    (path := tmp_path / "site.toml").write_text(TEMPLATE.format(listen="a:1") + STRICT)
    with pytest.raises(vm.InputError, match=r"\[end\] must be its last line"):
        read_policy(path)


@pytest.mark.parametrize("used", [False, True])
def test_a_cut_policy_of_version_1_is_never_weaker(tmp_path, used):
    """Only a copy tells that a section is lost which the owner had added at the end."""
    folder, text = Folder(tmp_path), OLD.replace("require_dp = false", "require_dp = true")
    folder.policy_file.write_text(text := text + STRICT * used)
    whole = folder.policies(remember=used).policy_of("load")
    assert whole.require_dp and set(cuts_that_open(folder, text).values()) <= {whole}


@pytest.mark.parametrize(
    "text",
    [
        OLD + STRICT.rstrip(),
        (OLD + STRICT).replace("\n", "\r\n"),
        OLD.replace("# [datasets.load]\n# ", "[datasets.load]\n"),
        OLD.partition("# Any of")[0].replace("dp = false", "dp = true"),
        OLD.replace("total_delta = 1e-6\n", "").replace("dp = false", "dp = true"),
        OLD.partition("# Which")[0] + "require_dp = true\n",
        'version = 1\nlisten = "a:1"\n[policy]\nrequire_dp = true',
    ],
    ids=range(7),
)
def test_an_edited_policy_of_version_1_opens(tmp_path, text):
    (path := tmp_path / "site.toml").write_bytes(text.encode())
    assert read_policy(path).policy_of("load").require_dp


def test_the_samples_of_version_2_open(tmp_path):
    shutil.copytree(SAMPLES / "site-v1", tmp_path, dirs_exist_ok=True)
    shutil.copy(SAMPLES / "policy-2.toml", tmp_path / "site.toml")
    shutil.copy(SAMPLES / "history-2.json", tmp_path / "history" / "load.json")
    history = Folder(tmp_path).history("load")
    assert [(grid.window, grid.readings, grid.word) for grid in history.grids] == [("1d", 24, 6)]
    assert list(history.pooled_scalings.values()) == [history.scaling]
    assert vm.Site(tmp_path).describe()["datasets"][0]["policy"]["max_outside_schema"] == 0.2


def test_the_samples_of_version_3_open(tmp_path):
    shutil.copytree(SAMPLES / "site-v3", tmp_path, dirs_exist_ok=True)
    (visits,) = vm.Site(tmp_path).describe()["datasets"]
    assert (visits["privacy_unit"], visits["policy"]["total_epsilon"]) == ("row", 3)
    assert set(Folder(tmp_path).history("visits").scope.group) == {"east", "north", "south"}
    (charge,) = vm.Ledger(tmp_path / "ledgers" / "visits.ledger").describe()["charges"]
    assert charge["epsilon"] == 2


@pytest.mark.parametrize("kind", ["datasets", "history"])
def test_a_damaged_file_blocks_only_its_data_set(serve, kind):
    ann, bob, _ = sites = serve(3)
    for dataset in ("load", "gas"):
        share_series(sites, dataset, [10, 20, 30])
    (bob.card.with_name(kind) / "load.json").write_text("{")
    assert ann.find_motifs("gas", **SEARCH).windows == 60
    assert "Its log says why" in refusal(ann) and logged(bob, "load.json")
    with pytest.warns(vm.VeilmineWarning, match="load.json"):
        assert [each["name"] for each in bob.describe()["datasets"]] == ["gas"]
    bob.unshare("load")


@pytest.mark.parametrize("length", [40, 300])
def test_a_damaged_key_is_named_in_the_log(serve, length):
    ann, bob, _ = sites = serve(3)
    share_series(sites, "load", [10, 20, 30])
    key = bob.card.with_name("key.pem")
    key.write_bytes(key.read_bytes()[:length])
    assert "key.pem" not in refusal(ann) and logged(bob, "key.pem is damaged")
