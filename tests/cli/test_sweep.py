from pathlib import Path

import pytest
import xarray as xr

import cwsrkit as ck
from cwsrkit.cli.sweep import values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2.5", [1, 2.5]),
        ("-1..1", [-1, 0, 1]),
        ("0..0.3/4", [0, 0.1, 0.2, 0.3]),
        ("true,False", [True, False]),
    ],
)
def test_values_are_lists_or_ranges(text, expected):
    assert list(values(text)) == expected


def test_summaries_go_to_stdout(kit):
    outcome = kit("sweep tank.ws -p share=1..2 --seeds 4,5 --summary top=tank.level:max")
    assert outcome == (0, "share,seed,top\n1,4,7.0\n1,5,7.0\n2,4,14.0\n2,5,14.0\n", "")


def test_scenarios_come_from_a_file_and_a_blank_keeps_the_default(kit):
    Path("plans.csv").write_text("plan;share\nusual;\n=half;0,5\n")
    out = kit("sweep tank.ws --scenarios plans.csv --summary tank.level").out
    assert out.splitlines() == ["scenario,seed,tank.level", "usual,0,7.0", "'=half,0,3.5"]


def test_a_gallery_models_arguments_are_swept_with_the_users_input(kit):
    Path("wet.csv").write_text("date,mm\n2012-01-01,50\n")
    assert kit("sweep drought -p farms=20,40 -i rain=wet.csv -r basin -o out.nc").code == 0
    basin = xr.load_datatree("out.nc")["basin"].isel(tick=0, seed=0)
    assert basin["rain"].values.tolist() == [50, 50]
    assert basin["reservoir"].values == pytest.approx([0.7 * 340 * 10 * farms for farms in (20, 40)])


def test_a_failed_run_is_named_and_loses_no_other(kit):
    code, out, err = kit("sweep fuse.ws -p limit=1,9 -t 2 --summary box.count")
    assert (code, out) == (1, "limit,seed,box.count\n9,0,2.0\n")
    assert "with limit=1, seed=0" in err and "'burn'" in err


def test_a_store_is_taken_up_by_the_same_sweep_and_replaced_only_with_force(kit):
    line = "sweep tank.ws --summary tank.level -o out.zarr -p share="

    def levels():
        return ck.open_records("out.zarr")["summary"]["tank.level"].values.ravel().tolist()

    assert kit(f"{line}1,2").code == kit(f"{line}1,2").code == 0
    assert "--force" in kit(f"{line}3,4").err and levels() == [7, 14]
    assert kit(f"{line}3,4 --force").code == 0 and levels() == [21, 28]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-p share=0..0.5", "how many values"),
        ("-p share=10,000", "'10,000'"),
        ("-p shar=1,2", "Did you mean 'share'"),
        ("-o rain.csv", "--force"),
    ],
)
def test_a_mistake_is_refused_before_any_run(kit, line, message):
    code, out, err = kit(f"sweep tank.ws {line}")
    assert code and not out and message in err
