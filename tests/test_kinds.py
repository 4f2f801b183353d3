"""What every kind of pattern does because it is in the registry."""

import json
import math
from pathlib import Path

import pytest

import veilmine as vm
from veilmine.kinds import KINDS, kind_named

ASKED = {
    "table": {"columns": ["event", "ward"], "min_support": 0.1},
    "events": {"person": "who", "time": "hour", "item": "event", "max_len": 2},
    "series": {"value": "load", "window": 6},
}


@pytest.mark.filterwarnings("ignore::veilmine.VeilmineWarning")
@pytest.mark.parametrize("name", KINDS)
def test_its_command_and_function_agree_and_its_result_is_loaded_and_reported(name, veilmine):
    rows = (
        f"p{n // 6},{n},{'ab'[n % 6 > 2]},{'xy'[n % 6 > 1]},{math.sin(n * math.pi / 3):.2f}\n"
        for n in range(240)
    )
    Path("d.csv").write_text("who,hour,event,ward,load\n" + "".join(rows))
    kind = kind_named(name)
    asked = ASKED[kind.data] | ({"word": 3} if name == "motifs" else {})
    flags = (
        f"--{key.replace('_', '-')} {','.join(value) if isinstance(value, list) else value}"
        for key, value in asked.items()
    )
    veilmine(f"{name} d.csv {' '.join(flags)} -o r.json")
    found, loaded = kind.load("find")("d.csv", **asked), vm.load("r.json")
    assert len(found) and isinstance(loaded, kind.load("result"))
    found.save("library.json")
    assert json.loads(Path("library.json").read_text()) == json.loads(Path("r.json").read_text())
    assert set(kind.common.split()) <= {*kind.spec.options(), *kind.output.options()}
    veilmine("report r.json -o r.html")
    assert "No formal privacy guarantee" in Path("r.html").read_text()
    with pytest.raises(vm.InputError, match="is made from"):
        found.save("d.csv")
