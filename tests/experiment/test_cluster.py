"""On worker processes of a cluster that these tests start."""

import os
import threading

import pytest
import xarray as xr

import cwsrkit as ck
from tests.experiment.cases import APPETITES, assert_equals_single_runs, draining
from tests.worlds import valley, world_of

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"allowed_failures": 1}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_each_run_on_a_cluster_is_the_single_run(client):
    out = ck.sweep(valley(), 20, params=APPETITES, seeds=4, client=client)
    assert_equals_single_runs(out, valley(), 20, APPETITES, range(4))


def test_a_function_of_models_and_a_store_give_what_they_give_locally(client, tmp_path):
    def make(size):
        m = ck.Model()
        people = m.micro("people", size)
        mood = people.field("mood", "calm", values=["calm", "cross"])
        m.when("annoy", ck.chance(m.param("p", 0.1), per=people), mood.set("cross"))
        return m

    options = {"params": {"size": [2, 5], "p": [0.1, 0.5]}, "seeds": 3, "route": "numpy"}
    there = ck.sweep(make, 4, client=client, store=tmp_path, **options)
    xr.testing.assert_equal(there, ck.sweep(make, 4, **options))


def test_a_run_that_fails_on_a_worker_is_reported_and_loses_no_other(client):
    with pytest.warns(UserWarning, match="(?s)drain=1.0, seed=0.*tick 4, rule 'fall'"):
        out = ck.sweep(draining(), 6, params={"drain": [0.0, 1.0, 0.5]}, client=client)
    assert_equals_single_runs(out, draining(), 6, {"drain": [0.0, 0.5]}, [0])


def test_a_function_that_cannot_be_sent_is_refused_with_its_cause(client):
    lock = threading.Lock()
    with pytest.raises(ck.ModelError, match="cannot be sent to the cluster.*lock"):
        ck.sweep(valley(), 2, summary=lambda run: lock.locked(), client=client)


def test_no_run_is_lost_or_changed_when_a_worker_is_killed(client, tmp_path):
    mark, own = tmp_path / "killed", os.getpid()

    def prices(run):
        if run.attrs["seed"] == 5 and os.getpid() != own and not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return {"price": run["towns"]["price"], "hunger": run["people"]["hunger"], "process": os.getpid()}

    out = ck.sweep(valley(), 10, params=APPETITES, seeds=8, summary=prices, client=client)
    assert int(mark.read_text()) not in client.run(os.getpid).values()
    assert out.failures.empty
    assert own not in out["summary"]["process"]
    for appetite in APPETITES["appetite"]:
        for seed in range(8):
            single = world_of(valley(), seed=seed, params={"appetite": appetite}).run(10)
            found = out["summary"].sel(appetite=appetite, seed=seed)
            assert found["price"].values.tobytes() == single["towns"]["price"].values.tobytes()
            assert found["hunger"].values.tobytes() == single["people"]["hunger"].values.tobytes()


def test_a_run_that_kills_every_worker_that_takes_it_is_the_only_one_lost(client):
    own = os.getpid()

    def fatal(run):
        if run.attrs["seed"] == 2 and os.getpid() != own:
            os.kill(os.getpid(), 9)
        return run.attrs["seed"]

    with pytest.warns(UserWarning, match="(?s)1 of 4 runs failed.*seed=2.*died"):
        out = ck.sweep(valley(), 2, seeds=4, summary=fatal, client=client)
    assert out["summary"]["value"].fillna(-1).values.tolist() == [0, 1, -1, 3]
