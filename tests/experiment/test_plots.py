import holoviews as hv
import numpy as np
import pytest

import cwsrkit as ck
from tests.experiment.cases import decay, decayed, outbreak


def layers(plot, kind):
    assert hv.render(plot, backend="bokeh") is not None
    return plot.traverse(lambda element: element, [lambda element: type(element) is kind])


@pytest.fixture(scope="module")
def swept():
    summary = {"peak": ("town.sick", "max")}
    return ck.sweep(outbreak(50), 8, params={"beta": [0.9, 0.4]}, seeds=9, record=["town"], summary=summary)


def test_a_field_is_drawn_as_the_median_of_the_seeds_in_bands(swept):
    plot, sick = swept.plot("town.sick", bands=[0.5]), swept["town"]["sick"].values
    curves, bands = layers(plot, hv.Curve), layers(plot, hv.Area)
    assert [curve.label for curve in curves] == ["beta = 0.9", "beta = 0.4"]
    for runs, curve, band in zip(sick, curves, bands, strict=True):
        drawn = [band.dimension_values(1), curve.dimension_values(1), band.dimension_values(2)]
        assert np.array(drawn).tolist() == np.sort(runs, axis=0)[[2, 4, 6]].tolist()


def test_a_summary_is_drawn_against_the_parameter_in_order(swept):
    (curve,) = layers(swept.plot("peak"), hv.Curve)
    medians = np.median(swept["summary"]["peak"], axis=1)
    assert curve.array().tolist() == [[0.4, medians[1]], [0.9, medians[0]]]


def test_without_a_field_it_draws_each_and_a_selection_narrows_them(swept):
    assert len(layers(swept.plot(), hv.Overlay)) == 2
    assert len(layers(swept.plot("town.sick", beta=0.4), hv.Curve)) == 1


def test_values_from_linspace_are_selected_and_named_as_a_person_writes_them():
    out = ck.sweep(decay(), 2, params={"first": 40, "rate": np.linspace(0.1, 0.5, 5)}, route="numpy")
    (curve,) = layers(out.plot("box.x", rate=0.3), hv.Curve)
    assert curve.dimension_values(1) == pytest.approx(decayed(range(3), rate=0.3))
    assert [curve.label for curve in layers(out.plot("box.x"), hv.Curve)][2] == "rate = 0.3"
    assert len(layers(out.plot("box.x", rate=slice(0.2, 0.3)), hv.Curve)) == 2
    with pytest.raises(ck.ModelError, match="no rate = 0.35. Choose from 0.1, 0.2, 0.3, 0.4, 0.5"):
        out.plot("box.x", rate=0.35)


def test_what_cannot_be_drawn_is_refused_with_a_remedy(swept):
    with pytest.raises(ck.ModelError, match="Did you mean 'town.sick'"):
        swept.plot("town.sik")
    with pytest.raises(ck.ModelError, match="no dimension 'gamma'"):
        swept.plot("town.sick", gamma=1)
    with pytest.raises(ck.ModelError, match="20 lines. Choose some"):
        ck.sweep(decay(), 2, params={"rate": np.linspace(0, 1, 20)}).plot("box.x")


def test_a_fit_is_drawn_against_its_data():
    data = decayed(range(5)) + [0, 1, -1, 1, 0]
    fit = ck.calibrate(decay(), {"box.x": data}, ["first", "rate"])
    (points,), (curve,) = layers(fit.plot(), hv.Scatter), layers(fit.plot(), hv.Curve)
    assert points.dimension_values(1).tolist() == data.tolist()
    assert curve.dimension_values(1) == pytest.approx(decayed(range(5), **fit.params))


def test_indices_are_drawn_as_bars_from_the_largest_down():
    found = ck.sensitivity(decay(), 1, "box.x", {"rate": (0.4, 0.6), "first": (0, 100)}, samples=64)
    total, alone = layers(found.plot(), hv.Rectangles)
    assert found.indices.index.tolist() == ["first", "rate"]
    assert total.dimension_values("x1").tolist() == found.indices["ST"].tolist()
    assert (total.label, alone.label) == ("total", "alone")
    assert np.diff(total.dimension_values("y0")) < 0
