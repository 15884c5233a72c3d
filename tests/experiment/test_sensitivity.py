import math

import numpy as np
import pytest

import cwsrkit as ck
from tests.experiment.cases import draining, outbreak
from tests.worlds import box


def ishigami():
    m, node = box()
    x1, x2, x3 = (m.param(name, 0.0, bounds=(-math.pi, math.pi)) for name in ("x1", "x2", "x3"))
    node.derived("y", ck.sin(x1) + 7 * ck.sin(x2) ** 2 + 0.1 * x3**4 * ck.sin(x1))
    return m


def test_the_ishigami_function_has_its_analytic_sobol_indices():
    first = (1 + 0.1 * math.pi**4 / 5) ** 2 / 2
    second, joint = 7**2 / 8, 0.1**2 * math.pi**8 * (1 / 18 - 1 / 50)
    whole = first + second + joint
    found = ck.sensitivity(ishigami(), 0, "box.y", samples=2048, second_order=True)
    assert found.indices.index.tolist() == ["x1", "x2", "x3"]
    assert found.indices["S1"].values == pytest.approx(np.array([first, second, 0]) / whole, abs=0.015)
    assert found.indices["ST"].values == pytest.approx(
        np.array([first + joint, second, joint]) / whole, abs=0.015
    )
    assert found.interactions["S2"].to_dict() == pytest.approx(
        {("x1", "x3"): joint / whole, ("x1", "x2"): 0, ("x2", "x3"): 0}, abs=0.03
    )


def linear():
    m, node = box()
    a, b, c = m.param("a", 0.0, bounds=(0, 1)), m.param("b", 0.0, bounds=(0, 10)), m.param("c", 1.0)
    m.always("add", node.field("y", 0.0).add(c * (2 * a - b)))
    m.param("idle", 0.0, bounds=(0, 1))
    return m


def test_morris_gives_each_parameter_its_effect_across_its_range():
    found = ck.sensitivity(linear(), 3, "box.y", method="morris", samples=4, fixed={"c": 2}, route="numpy")
    assert found.indices.index.tolist() == ["b", "a", "idle"]
    assert found.indices[["mu", "mu_star", "sigma"]].values == pytest.approx(
        np.array([[-60, 60, 0], [12, 12, 0], [0, 0, 0]]), abs=1e-9
    )
    assert "from 16 points" in str(found)


def test_several_outputs_are_ranked_apart_over_the_ranges_that_are_given():
    outputs = {"end": "box.y", "mean": ("box.y", "mean")}
    found = ck.sensitivity(linear(), 2, outputs, {"a": (0, 1), "b": (0, 1)}, method="morris", samples=3)
    assert found.indices["mu"].to_dict() == pytest.approx(
        {("end", "a"): 4, ("end", "b"): -2, ("mean", "a"): 2, ("mean", "b"): -1}
    )


def test_each_integer_and_each_truth_value_has_an_equal_share():
    m, node = box()
    node.derived("y", m.param("n", 0, bounds=(0, 3)) + ck.where(m.param("on", False), 1, 0))
    found = ck.sensitivity(m, 0, "box.y", samples=256)
    assert found.samples["n"].value_counts(normalize=True).to_dict() == dict.fromkeys(range(4), 0.25)
    assert found.indices["ST"].to_dict() == pytest.approx({"n": 1.25 / 1.5, "on": 0.25 / 1.5}, abs=0.03)


def test_the_arguments_of_a_function_are_ranked_beside_parameters():
    def crowd(people=1):
        m = ck.Model()
        wage = m.micro("people", people).field("wage", m.param("pay", 1.0))
        m.macro("box").derived("y", ck.count(wage > 0) + 5 * ck.mean(wage))
        return m

    ranges = {"people": (1, 4), "pay": (1, 3)}
    found = ck.sensitivity(crowd, 0, "box.y", ranges, method="morris", samples=3, route="numpy")
    assert found.indices["mu"].to_dict() == pytest.approx({"pay": 10, "people": 3})


def test_luck_is_averaged_over_shared_seeds_and_is_not_blamed_on_a_parameter():
    m = outbreak(50)
    m.param("idle", 0.0, bounds=(0, 1))
    found = ck.sensitivity(m, 10, ("town.sick", "max"), samples=64)
    assert found.runs.sizes["seed"] == 8
    assert found.indices.index[0] == "beta"
    assert found.indices.loc["idle", "ST"] == 0


def test_the_fewest_samples_that_are_taken_give_equal_parameters_equal_shares():
    m, node = box()
    node.derived("y", sum(m.param(f"p{n}", 0.0, bounds=(0, 1)) for n in range(15)))
    with pytest.raises(ck.ModelError, match="too few.*samples=128 or more"):
        ck.sensitivity(m, 0, "box.y", samples=64)
    found = ck.sensitivity(m, 0, "box.y", samples=128)
    assert found.indices["ST"].values == pytest.approx(np.full(15, 1 / 15), abs=0.015)


def test_an_output_that_never_changes_ranks_nothing_and_says_so():
    with pytest.warns(UserWarning, match="is 0 at every point"):
        found = ck.sensitivity(linear(), 0, "box.y", samples=64, route="numpy")
    assert found.indices["ST"].isna().all()


def test_a_run_that_fails_is_reported_with_its_point_and_the_runs_are_kept():
    with pytest.raises(ck.TickError, match=r"(?s)runs failed.* at drain=0\.\d+.*rule 'fall'") as failure:
        ck.sensitivity(draining(), 6, "box.x", {"drain": (0, 1)}, samples=64, seeds=1, route="numpy")
    assert failure.value.partial["summary"]["box.x"].notnull().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sobel"}, "Did you mean 'sobol'"),
        ({"samples": 1000}, "power of two"),
        ({"samples": 32}, "too few.*samples=64 or more"),
        ({"samples": 2**40}, "at most"),
        ({"params": ["c"]}, "'c' needs a range"),
        ({"output": "box.z"}, "Did you mean 'box.y'"),
        ({"output": None}, "which output"),
        ({"method": "morris", "second_order": True}, "is for method='sobol'"),
        ({"model": linear}, "together with params="),
    ],
)
def test_a_call_that_makes_no_sense_is_refused_with_its_cause(options, message):
    with pytest.raises(ck.ModelError, match=message):
        ck.sensitivity(**{"model": linear(), "ticks": 1, "output": "box.y", "samples": 64} | options)
