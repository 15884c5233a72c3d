import pytest

import cwsrkit as ck
from tests.worlds import counter, now, world_of


@pytest.mark.parametrize(("ticks", "route"), [(50, "slow"), (500, "fast")])
def test_compiling_is_chosen_only_for_a_run_long_enough_to_repay_it(machine, ticks, route):
    fast = machine.add("fast", 0.001, prepare_s=1.0)
    world = machine.world()
    world.run(ticks)
    assert set(world.router.log["route"]) == {route}
    assert fast.prepared == (route == "fast")


def test_single_steps_switch_once_when_staying_has_cost_as_much_as_compiling(machine):
    machine.add("fast", 0.001, prepare_s=1.0)
    world = machine.world()
    for _ in range(400):
        world.step()
    log = world.router.log
    (switch,) = log[log["switched"]].itertuples()
    assert (switch.route, switch.switch_cost_s) == ("fast", pytest.approx(1.0))
    repaid = 1.0 / (0.01 - 0.001)
    assert repaid <= switch.tick <= 2 * repaid
    assert now(world, "box.n") == 400


def test_a_measurement_overrules_a_prediction_and_records_survive_the_switch(machine):
    boastful = machine.add("boastful", 0.05, claimed_s=0.001)
    world = machine.world()
    assert world.run(1000)["box"]["n"].values.tolist() == list(range(1001))
    assert world.router.log["route"].iloc[[0, -1]].tolist() == ["boastful", "slow"]
    assert boastful.ticks < 20


def test_a_gain_within_the_margin_does_not_make_the_route_flap(machine):
    machine.add("twin", 0.0098)
    world = machine.world()
    world.run(2000, record=[])
    assert world.router.log["switched"].sum() <= 2


def test_the_log_accounts_for_every_tick_and_second(machine):
    machine.add("fast", 0.001, prepare_s=1.0)
    world = machine.world()
    assert world.router.log.empty
    world.run(20), world.run(600)
    log = world.router.log
    assert log["tick"].tolist() == [0, *log["ticks"].cumsum()[:-1]]
    assert log["ticks"].sum() == 620
    assert log[["switch_cost_s", "actual_s", "overhead_s"]].to_numpy().sum() == pytest.approx(machine.now)
    assert "switched to fast" in world.router.explain()


def test_changing_a_parameter_compiles_nothing(machine):
    world = machine.world()
    world.run(3), world.set("step", 2), world.run(3)
    assert (machine.backends["slow"].prepared, now(world, "box.n")) == (1, 9)


def test_with_no_route_left_the_error_gives_each_reason_and_the_world_can_go_on_later(machine):
    machine.add("absent", 0.001, refuses="not installed")
    machine.free = 10
    world = machine.world()
    with pytest.raises(ck.RouteError) as caught:
        world.run(5)
    assert {route: why.split(":")[0] for route, why in caught.value.reasons.items()} == {
        "slow": "memory gate",
        "absent": "backend gate",
    }
    machine.free = 10**9
    world.run(5)
    assert now(world, "box.n") == 5


def test_a_route_asked_for_by_name_is_kept(machine):
    fast = machine.add("fast", 1e-9)
    machine.world("slow").run(100)
    assert (machine.backends["slow"].ticks, fast.ticks) == (100, 0)


def test_an_unknown_route_suggests_a_known_one():
    with pytest.raises(ck.RouteError, match="Did you mean 'threads'"):
        world_of(counter(), "thread")


def test_the_automatic_route_gives_the_bits_of_numpy():
    worlds = [world_of(counter(), route) for route in ("auto", "numpy")]
    assert worlds[0].run(2000).identical(worlds[1].run(2000))
    assert worlds[0].digest() == worlds[1].digest()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"policy": "fastest"}, "there is no policy 'fastest'"),
        ({"precision": "bitwize"}, "Did you mean 'bitwise'"),
        ({"workers": 0}, "workers= must be a whole number"),
        ({"deadline_s": "soon"}, "deadline_s= must be a number"),
        ({"reserve_s": 0.2}, "leaves no time"),
        ({"devices": ["tpu0"]}, "devices= takes"),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(ck.RouteError, match=words):
        ck.Router(**settings)


def test_a_route_and_a_policy_can_be_changed_in_a_running_world(machine):
    machine.add("fast", 0.001)
    world = machine.world()
    world.run(20), world.router.use("slow"), world.run(20), world.router.use("auto", "risk"), world.run(900)
    assert world.router.log[["route", "policy"]].to_numpy().tolist() == [
        ["fast", "latency"],
        ["slow", "latency"],
        ["fast", "risk"],
    ]


def test_a_branch_shares_no_backend_with_its_world():
    world = world_of(counter(), "auto")
    assert world.branch().router.backends["simd"] is not world.router.backends["simd"]


@pytest.mark.parametrize("route", ["auto", "fast"])
def test_the_break_even_tick_is_where_the_saving_has_repaid_the_switch(machine, route):
    machine.add("fast", 0.001, prepare_s=0.9)
    world = machine.world()
    world.run(30), world.router.use(route), world.run(1000)
    assert world.router.log["break_even_tick"][1] == pytest.approx(30 + 0.9 / (0.01 - 0.001))
