import pytest

import cwsrkit as ck
from tests.worlds import after, box, path


def steered(first=15.0, **declared):
    """The source is at three quarters of its range."""
    m, scale = box()
    return m, scale.field("x", first, range=(10, 20), **declared), scale.field("source", 1.0, range=(-2, 2))


def test_bias_adds_a_tenth_of_the_sources_excess_times_the_strength():
    m, x, source = steered()
    m.constrain(x, source, "bias", strength=2)
    assert path(m, 2, x) == pytest.approx([15, 15.5, 16])


@pytest.mark.parametrize(("strength", "low", "high"), [(1, 11.25, 18.75), (0.5, 10.625, 19.375), (0, 10, 20)])
def test_a_limit_narrows_from_the_whole_range_to_the_sources_share(strength, low, high):
    m, x, source = steered()
    m.always("swing", x.set(ck.where(ck.tick == 0, -99.0, 99.0)))
    m.constrain(x, source, "limit", strength)
    assert path(m, 2, x) == [15, low, high]


def test_limits_intersect_and_come_after_max_step():
    m, x, source = steered(20.0, max_step=0.1)
    m.constrain(x, m.param("half", 0.5, bounds=(0, 1)), "limit")
    m.constrain(x, source, "limit")
    assert after(m, 1, "box.x") == 17.5


def test_redirect_adds_the_sources_and_makes_shares_that_sum_to_one():
    m, scale = box()
    shares = [scale.field("a", 0.5), scale.field("b", 0.5)]
    m.constrain(shares, [scale.field("p", 1.0), scale.field("q", 0.2)], "redirect", strength=0.5)
    assert [after(m, 1, share.name) for share in shares] == pytest.approx([1 / 1.6, 0.6 / 1.6])


def test_a_value_is_made_by_set_then_add_then_ramp_then_bias_then_clamp():
    m, x, source = steered(max_step=1.0)
    m.constrain(x, source, name="lean")
    m.always("push", x.add(3.0))
    m.always("aim", x.ramp_to(17.5, step=2.0))
    m.always("lose", x.set(10.0))
    world = ck.World(m, 1, route="numpy")
    world.step()
    causes = world.contributions(x, tick=0).to_series().to_dict()
    assert causes == pytest.approx({"lose": 0, "push": 3, "aim": -0.5, "lean": 0.25, "(clamp)": -1.75})
