import _thread
import math
import sys
import threading
import time

import numpy as np
import pytest

import cwsrkit as ck
from tests.routes import on_every_route
from tests.worlds import now, world_of

SIZE, LAST_GOOD = 1001, 37


def doomed(make):
    """At tick 37, `fuse` is 0 at the last cell and 1 at the others."""
    m = ck.Model()
    cells = m.meso("cells", SIZE)
    age = cells.field("age", 0)
    m.always("ageing", age.add(1))
    fuse = ck.where((age == LAST_GOOD) & (cells.id == SIZE - 1) & m.param("armed", True), 0, 1)
    m.when("doom", *make(cells.field("x", 0.0, range=(0, 1)), cells.field("n", 1), fuse))
    return m


FAILURES = {
    "nan": (lambda x, n, fuse: (True, x.add(ck.sqrt(fuse - 1))), "cells.x", "cells.x = nan"),
    "infinity": (lambda x, n, fuse: (True, x.set(1 / fuse)), "cells.x", "divides by zero"),
    "overflow": (lambda x, n, fuse: (fuse == 0, n.add(2**63 - 1)), "cells.n", "overflows"),
    "division": (lambda x, n, fuse: (True, n.set(n // fuse)), "cells.n", "divides by zero"),
    "decision": (lambda x, n, fuse: (fuse / fuse > 0, n.add(1)), None, "could not decide"),
}


@on_every_route
@pytest.mark.parametrize("case", FAILURES)
def test_a_failure_in_a_batch_leaves_the_world_whole_at_the_last_good_tick(route, case):
    make, field, words = FAILURES[case]
    m = doomed(make)
    world, careful = world_of(m, route), world_of(m)
    with pytest.raises(ck.TickError, match=words) as caught:
        world.run(100, record="cells.age")
    error = caught.value
    assert (error.tick, error.rule, error.field) == (LAST_GOOD, "doom", field)
    assert error.entity == {"cells": SIZE - 1}
    assert error.partial["cells"]["age"].sel(cells=0).values.tolist() == list(range(LAST_GOOD + 1))
    careful.run(LAST_GOOD, record=[])
    assert world.digest() == careful.digest()
    world.set("armed", False)
    world.run(3, record="cells.age")
    assert set(now(world, "cells.age")) == {LAST_GOOD + 3}


@on_every_route
def test_an_interrupt_leaves_a_committed_tick_from_which_the_run_goes_on(route):
    m = ck.Model()
    cells = m.meso("cells", 20_001)
    m.always("age", cells.field("up", cells.id).add(1), cells.field("down", 0.0).add(-1))
    world = world_of(m, ck.Router(route, batch_s=0.02))

    def interrupt():
        while world.tick < 20 and not ended.is_set():
            time.sleep(0.002)
        if not ended.is_set():
            _thread.interrupt_main()

    ended, interrupter = threading.Event(), threading.Thread(target=interrupt)
    interrupter.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            world.run(10**9, record=[])
    finally:
        ended.set()
        interrupter.join()
    assert world.tick >= 20
    assert sys.float_info.min / 2 > 0
    for more in (0, 3):
        world.run(more, record=[])
        np.testing.assert_array_equal(now(world, "cells.up"), np.arange(20_001) + world.tick)
        assert set(now(world, "cells.down")) == {-world.tick}


def test_an_empty_mean_is_named_with_its_remedy():
    m = ck.Model()
    towns = m.meso("towns", ["Ayr", "Bude"])
    hunger = m.micro("people", 2, within=(towns, "Bude")).field("hunger", 0.5)
    m.always("pricing", towns.field("price", 1.0).set(towns.derived("demand", ck.mean(hunger, by=towns))))
    with pytest.raises(ck.TickError, match="(?s)towns.price = nan at towns='Ayr'.*Pass empty= to ck.mean"):
        world_of(m).step()


def test_a_gap_in_an_input_is_named_by_its_date():
    m = ck.Model(dt="1D", start="2012-01-01")
    lake = m.macro("lake")
    m.always("fill", lake.field("level", 0.0).add(lake.input("rain", [1, math.nan, 1])))
    with pytest.raises(ck.TickError, match="(?s)2012-01-02.*input 'lake.rain'.*ck.isnan"):
        world_of(m).run()


@pytest.mark.parametrize("aggregate", [ck.mean, ck.max, ck.sum])
def test_an_aggregate_that_has_members_is_not_said_to_have_none(aggregate):
    m = ck.Model()
    x = m.meso("cells", 2).field("x", [1.7e308, 1.7e308])
    m.always("total", m.macro("box").field("y", 0.0).set(aggregate(x) * 2))
    with pytest.raises(ck.TickError, match="is not a finite number"):
        world_of(m).step()


def test_an_until_that_cannot_be_decided_fails_the_tick():
    m = ck.Model()
    x = m.macro("box").field("x", 2.0)
    m.always("fall", x.add(-1))
    with pytest.raises(ck.TickError, match="at tick 3, until= could not decide"):
        world_of(m).run(9, until=ck.sqrt(x) > 5)
