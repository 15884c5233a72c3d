import numpy as np
import pytest

import cwsrkit as ck


def test_gifts_conserve_the_coins_and_make_people_unequal():
    out = ck.World(ck.models.boltzmann_wealth(300, coins=2), seed=1, route="numpy").run(100)
    wealth, gini = out["people"]["wealth"].values, out["society"]["gini"].values
    assert (wealth.sum(axis=1) == 600).all()
    assert wealth.min() == 0
    assert gini[0] == 0
    assert gini[-1] > 0.45
    assert gini[-1] == pytest.approx(np.abs(wealth[-1] - wealth[-1][:, None]).mean() / (2 * 2))
