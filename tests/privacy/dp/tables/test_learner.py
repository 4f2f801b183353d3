"""How the learner of tables divides its budget."""

import numpy as np
import pytest

import veilmine as vm
from veilmine.privacy.dp.noisy_sums import LocalSums


@pytest.mark.parametrize(("epsilon", "for_columns"), [(0.2, [0.05, 0.1]), (4, [0.05])])
def test_columns_are_counted_again_only_under_heavy_noise(monkeypatch, epsilon, for_columns):
    asked, measure = [], LocalSums.measure

    def recorded(self, query, share):
        asked.append((max(map(len, getattr(query, "marginals", [()]))), share))
        return measure(self, query, share)

    monkeypatch.setattr(LocalSums, "measure", recorded)
    cells = np.random.default_rng(0).choice(["x", "y"], (3, 5000)).tolist()
    fields = [{"name": name, "constraints": {"enum": ["x", "y"]}} for name in "abc"]
    vm.learn(dict(zip("abc", cells, strict=True)), epsilon=epsilon, schema={"fields": fields})
    left = sum(share for width, share in asked if width)
    counted = [share / left for width, share in asked if width == 1]
    assert counted == pytest.approx(for_columns)
    assert sum(share for _, share in asked) == pytest.approx(1)
