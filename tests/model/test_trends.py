import math

import numpy as np
import pandas as pd
import pytest

import cwsrkit as ck
from tests.worlds import box, computed, now, path, world_of


@pytest.mark.parametrize("window", [2, 5, 32, 33, 40])
def test_a_track_agrees_with_a_rolling_window_that_starts_short(window):
    data = pd.DataFrame(np.random.default_rng(0).integers(-9, 9, (91, 2)))
    m = ck.Model()
    cells = m.meso("cells", 2)
    track = m.track("t", cells.input("x", data.values), window)
    rolling = data.rolling(window, min_periods=1)
    expected = {name: getattr(rolling, name)() for name in ("sum", "mean", "min", "max")}
    expected["slope"] = rolling.apply(
        lambda y: np.polyfit(range(len(y)), y, 1)[0] if len(y) > 1 else 0, raw=True
    )
    expected["full"] = rolling.count() == window
    for name in expected:
        cells.derived(name, getattr(track, name))
    cells.derived("lag", track.lag(window - 1))
    expected["lag"] = data.shift(window - 1).fillna(data.iloc[0])
    out = world_of(m).run(90)["cells"]
    for name, values in expected.items():
        np.testing.assert_allclose(out[name], values, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("window", [2, 33])
def test_a_gap_spoils_a_track_only_while_it_is_in_the_window(window):
    m, scale = box()
    track = m.track("t", scale.input("x", [1.0, math.nan] + [1.0] * 40), window)
    for statistic in (track.sum, track.min, track.slope):
        assert np.flatnonzero(np.isnan(path(m, 40, statistic))).tolist() == list(range(1, window + 1))


def test_fuse_is_the_weighted_mean_of_shares_of_ranges():
    m, scale = box()
    a, b = scale.field("a", 15.0, range=(10, 30)), scale.field("b", 1, range=(0, 10))
    assert path(m, 0, ck.fuse(a, b)) == pytest.approx([(0.25 + 0.1) / 2])
    assert path(m, 0, ck.fuse(a, ck.down(b), weights=[3, 1])) == pytest.approx([(0.75 + 0.9) / 4])


@pytest.mark.parametrize("points", [2, 3, 6, 20])
def test_interp_agrees_with_numpy_at_between_and_beyond_the_points(points):
    xs, ys = np.arange(points) ** 2.0, np.cos(np.arange(points))
    x = np.array([-5, *xs, *(xs + 0.3), math.inf, math.nan])
    np.testing.assert_allclose(computed(lambda x: ck.interp(x, xs, ys), x), np.interp(x, xs, ys), atol=1e-15)


def test_an_array_parameter_is_looked_up_by_its_labels_and_can_be_set():
    m = ck.Model()
    people = m.micro("people", 3)
    kind = people.field("kind", ["old", "young", "old"], values=["young", "old"])
    people.derived("risk", m.param("risks", {"old": 0.5, "young": 0.125})[kind])
    world = world_of(m)
    assert now(world, "people.risk") == [0.5, 0.125, 0.5]
    world.step()
    world.set("risks", {"young": 2.0, "old": 1.0})
    assert (now(world, "people.risk"), world.params) == ([1, 2, 1], {"risks": {"old": 1, "young": 2}})
