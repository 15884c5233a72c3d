import itertools
import math
from statistics import NormalDist

import numpy as np
import pytest

import cwsrkit as ck
from cwsrkit.expr import distributions, graph
from cwsrkit.expr.random import Luck
from cwsrkit.expr.types import FLOAT, INT, Domain
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.program.program import State
from tests.routes import ROUTES
from tests.worlds import all_computed, bits, computed, now, world_of

SIZE = 20_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, a true sample strays this far once in a thousand.
MOST_DISTANCE = math.sqrt(math.log(2000) / (2 * SIZE))


def drawn(draw, size=SIZE):
    m = ck.Model()
    m.micro("people", size).field("x", draw)
    return np.array(now(world_of(m), "people.x"))


def poisson_pmf(mean, last):
    return [math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(last + 1)]


def binomial_pmf(n, p, last):
    logs = (math.log(math.comb(n, k)) + k * math.log(p) + (n - k) * math.log1p(-p) for k in range(last + 1))
    return list(map(math.exp, logs))


def gamma_cdf(shape, x):
    logs = ((shape + k) * math.log(x) - x - math.lgamma(shape + k + 1) for k in range(400))
    return math.fsum(map(math.exp, logs)) if x > 0 else 0.0


def assert_counts_follow(sample, pmf):
    assert sample.dtype == np.int64
    found = np.bincount(sample).cumsum() / len(sample)
    assert abs(found - np.cumsum(pmf(sample.max().item()))).max() < MOST_DISTANCE


def assert_follows(sample, cdf):
    for share in np.linspace(0.01, 0.99, 30):
        assert cdf(np.quantile(sample, share)) == pytest.approx(share, abs=MOST_DISTANCE)


def test_waits_are_exponential():
    assert_follows(drawn(ck.exponential(3)), lambda x: 1 - math.exp(-x / 3))


@pytest.mark.parametrize("shape", [0.01, 0.5, 1, 2.5, 7.9, 8, 100])
def test_gamma_follows_its_distribution(shape):
    assert_follows(drawn(ck.gamma(shape, 2)), lambda x: gamma_cdf(shape, x / 2))


@pytest.mark.parametrize("mean", [1e-9, 0.05, 3, 31.9, 32, 1000.5])
def test_poisson_follows_its_distribution(mean):
    assert_counts_follow(drawn(ck.poisson(mean)), lambda last: poisson_pmf(mean, last))


@pytest.mark.parametrize(
    ("n", "p"),
    [(1, 0.3), (10, 0.8), (63, 0.5), (64, 0.5), (500, 0.7), (10**12, 3e-12), (10**12, 5e-11), (9e15, 1e-17)],
)
def test_binomial_follows_its_distribution(n, p):
    assert_counts_follow(drawn(ck.binomial(n, p)), lambda last: binomial_pmf(int(n), p, last))


def test_failures_are_counted_exactly_when_success_is_almost_sure():
    failures = 10**12 - drawn(ck.binomial(10**12, 1 - 2**-38))
    assert_counts_follow(failures, lambda last: binomial_pmf(10**12, 2**-38, last))


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (ck.poisson(1e18), 10**18, 1e18),
        (ck.binomial(1e12, 0.75), 75e10, 3e12 / 16),
        (ck.gamma(1e15), 1e15, 1e15),
    ],
    ids=str,
)
def test_huge_draws_are_normal_down_to_the_last_digit(draw, mean, variance):
    sample = drawn(draw)
    assert_follows(sample - mean, NormalDist(0, math.sqrt(variance)).cdf)
    assert (sample.astype(int) % 2).mean() == pytest.approx(0.5, abs=MOST_DISTANCE)


def chance_below(distribution, distances, *parameters):
    """What a series gives, by bisection on the normal. No sample could show errors this small."""
    domain = Domain("points", len(distances))
    numbers = [graph.literal(parameter, FLOAT) for parameter in parameters]
    normal = np.zeros(len(distances))
    for step in 3.5 / 2.0 ** np.arange(48):
        node = distributions.deviation(distribution)(graph.table(normal.copy(), domain), *numbers)
        normal += np.where(evaluate([node], State(0, {}, {}))[0] < distances, step, -step)
    return np.array([NormalDist().cdf(x) for x in normal])


@pytest.mark.parametrize("n", [64, 100, 10**6, None])
def test_the_series_for_counts_is_within_a_billionth_at_the_least_mean(n):
    mean = distributions.LARGE_MEAN
    pmf = binomial_pmf(n, mean / n, min(n, 90)) if n else poisson_pmf(mean, 90)
    parameters = (math.sqrt(mean * (1 - mean / n)), 1 - 2 * mean / n) if n else (math.sqrt(mean),)
    found = chance_below("binomial" if n else "poisson", np.arange(len(pmf)) + 0.5 - mean, *parameters)
    assert abs(np.diff(found, prepend=0) - pmf).sum() / 2 < 1e-9


def test_the_series_for_gamma_is_within_a_billionth_at_the_least_shape():
    shape, points = distributions.LARGE_SHAPE, np.geomspace(0.1, 50, 200)
    errors = chance_below("gamma", points - shape, math.sqrt(shape)) - [gamma_cdf(shape, x) for x in points]
    assert abs(np.diff(errors, prepend=0, append=0)).sum() / 2 < 1e-9


@pytest.mark.parametrize(
    ("draw", "value"),
    [
        (ck.exponential(0), 0),
        (ck.gamma(0), 0),
        (ck.poisson(0), 0),
        (ck.binomial(0, 0.5), 0),
        (ck.binomial(10**12, 0), 0),
        (ck.binomial(10**12, 1), 10**12),
        (ck.choice(["only"]), "only"),
        (ck.choice([False, True, False], p=[0, 1e-300, 0]), True),
    ],
    ids=str,
)
def test_a_draw_with_one_outcome_gives_it(draw, value):
    assert set(drawn(draw, 500).tolist()) == {value}


@pytest.mark.parametrize("p", [None, [1, 0, 3], [k % 3 for k in range(32)], [k % 5 for k in range(41)]])
def test_choice_follows_its_weights(p):
    weights = np.array(p or [1] * 20)
    sample = drawn(ck.choice(np.arange(len(weights)) * 10, p)) // 10
    assert_counts_follow(sample, lambda last: weights[: last + 1] / weights.sum())
    assert set(sample) == set(np.flatnonzero(weights))


def test_a_choice_of_strings_is_a_category_and_its_weights_may_vary():
    m = ck.Model()
    people = m.micro("people", 4)
    people.field("state", ck.choice(["S", "I", "R"], p=[people.id % 2, 0, 1 - people.id % 2]))
    assert now(world_of(m), "people.state") == ["R", "S", "R", "S"]


def test_a_fault_in_a_value_that_is_not_chosen_is_harmless():
    assert computed(lambda x: ck.choice([7, 6 // x], p=[x == 0, x]), [0, 2]).tolist() == [7, 3]


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: ck.poisson(x, name="luck"),
        lambda x: ck.gamma(x, name="luck"),
        lambda x: ck.binomial(100, x / 100, name="luck"),
    ],
)
def test_a_number_that_varies_by_entity_draws_as_a_typed_one_does(draw):
    values = [0.5, 6.0, 40.0, 90.0]
    varying = computed(draw, values * 25)
    for place, value in enumerate(values):
        assert varying[place::4].tolist() == drawn(draw(value), 100)[place::4].tolist()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: ck.exponential(-1),
        lambda: ck.gamma(-1),
        lambda: ck.gamma(1, math.inf),
        lambda: ck.poisson(-0.1),
        lambda: ck.poisson(1e19),
        lambda: ck.binomial(-1, 0.5),
        lambda: ck.binomial(2.5, 0.5),
        lambda: ck.binomial(3, 1.5),
        lambda: ck.choice([]),
        lambda: ck.choice("abc"),
        lambda: ck.choice({"a", "b"}),
        lambda: ck.choice(["a", 1]),
        lambda: ck.choice([1, 2], p=[1]),
        lambda: ck.choice([1, 2], p=[2, -1]),
        lambda: ck.choice([1, 2], p=[0, 0]),
        lambda: ck.choice(range(20), p=[0] * 20),
    ],
)
def test_typed_mistakes_are_refused(draw):
    with pytest.raises(ck.ModelError):
        ck.Model().micro("people", 3).field("x", draw())


@pytest.mark.parametrize(
    "draw",
    [
        ck.exponential,
        ck.gamma,
        ck.poisson,
        lambda x: ck.binomial(x, 0.5),
        lambda x: ck.choice([1, 2], [x, 1]),
    ],
)
def test_an_invalid_parameter_fails_the_tick_at_its_entity(draw):
    m = ck.Model()
    people = m.micro("people", 3)
    m.always("draw", people.field("y", 0.0).set(draw(people.field("x", [1.0, -1.0, 1.0]))))
    with pytest.raises(ck.TickError, match="needs") as caught:
        world_of(m).step()
    assert caught.value.entity == {"people": 1}


def test_bounds_are_tight_and_a_small_mean_needs_no_series():
    luck = Luck("luck", graph.TICK, graph.const(0, INT))
    few, invalid = distributions.poisson(luck, graph.literal(0.1, FLOAT))
    assert (few.bounds.low, invalid) == (0, graph.FALSE) and few.bounds.high < 12
    assert "sqrt" not in {node.op for node in graph.ordered([few])}
    many, _ = distributions.poisson(luck, graph.literal(1e6, FLOAT))
    assert 990_000 < many.bounds.low < many.bounds.high < 1_010_000
    heads, _ = distributions.binomial(luck, graph.literal(5, INT), graph.literal(0.7, FLOAT))
    assert heads.bounds[:2] == (0, 5)


@pytest.mark.parametrize("route", ROUTES[1:])
def test_the_draws_give_the_same_bits_on_every_route(route):
    sizes = [0, 1e-300, 0.3, 1, 7, 20, 64, 1000, 1e12, 1e300, -1, math.nan]
    x, p = zip(*itertools.product(sizes, [0, 1e-11, 0.1, 0.5, 0.9, 1, 2, math.nan]), strict=True)
    draws = {
        "exponential": lambda x, p: ck.exponential(x),
        "gamma": ck.gamma,
        "poisson": lambda x, p: ck.poisson(x),
        "binomial": ck.binomial,
        "choice": lambda x, p: ck.choice([x, p, 1], [p, x, 1]),
        "long choice": lambda x, p: ck.choice(range(20), range(20)),
    }
    expected, found = all_computed(draws, x, p), all_computed(draws, x, p, route=route)
    assert [name for name in draws if bits(found[name]) != bits(expected[name])] == []
