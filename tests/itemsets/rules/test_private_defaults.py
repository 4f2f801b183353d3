import numpy as np

import veilmine as vm


def test_a_release_with_no_confident_rule_lists_its_significant_ones():
    rng = np.random.default_rng(0)
    tea = rng.random(8000) < 0.2
    held = {"tea": tea, "jam": rng.random(8000) < 0.1 + 0.35 * tea, "rye": rng.random(8000) < 0.2}
    baskets = [[item for item in held if held[item][row]] for row in range(8000)]
    rules = vm.association_rules(baskets, baskets=True, epsilon=1, min_support=0.05).to_dict()[
        "rules"
    ]
    assert (["tea"], ["jam"]) in [(rule["antecedents"], rule["consequents"]) for rule in rules]
    assert max(rule["confidence"] for rule in rules) < 0.8
