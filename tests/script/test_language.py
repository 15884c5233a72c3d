"""Each statement means what its Python name means."""

import math

import pytest

import cwsrkit as ck
from tests.script.scripts import EVERYTHING, EXAMPLES, digest

ROOM = "Scale room\nField room.a = 0.9 range=0..1\nField room.b = 0.2 range=0..1\nField room.n = 0\n"
TOWN = "Scale town\nScale people size=3 within=town\nField people.x = [1.0, 2.0, 6.0] range=0..10\n"


def after(text, ticks=0):
    world = ck.World(ck.parse(text), seed=1, route="numpy")
    world.run(ticks, record=[])
    return world


def value(text, field, ticks=0):
    return after(text, ticks).state[field].values.tolist()


@pytest.mark.parametrize(
    ("file", "field", "rule"),
    [("thermostat.ws", "room/temperature", "heat"), ("thermostat-zh.ws", "环境/温度", "温度过低加热")],
)
def test_the_thermostat_settles_at_16_5_and_explains_0_8_against_0_4(file, field, rule):
    world = ck.World(ck.read(EXAMPLES / file), route="numpy")
    temperature = world.run(20)[field]
    assert temperature.values.tolist() == [min(12 + 0.5 * tick, 16.5) for tick in range(21)]
    assert temperature.attrs["units"] == "degC"
    why = world.why(rule, tick=0)
    assert (why.fired, f"{why.strength:.3f}", f"{why.threshold:.3f}") == (True, "0.800", "0.400")


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.ws")), ids=lambda file: file.name)
def test_every_example_runs_and_changes_something(file):
    world = ck.World(ck.read(file), seed=1, route="numpy")
    world.run(20)
    assert (world.firings().sum("tick") > 0).all()


def everything_in_python():
    m = ck.Model("valley", dt="1D", start="2012-01-01")
    country = m.macro("country")
    towns = m.meso("towns", ["Ayr", "Bude"], within=country)
    people = m.micro("people", 6, within=(towns, ["Bude", "Ayr", "Ayr", "Bude", "Bude", "Ayr"]))
    land = m.meso("land", ck.Grid(3, 4, wrap=True))
    appetite = m.param("appetite", 0.05, bounds=(0, 0.2))
    cost = m.param("cost", {"well": 1, "ill": 2})
    rain = country.input("rain", [0.5, 0, 2, 1, 0, 0, 3, 1, 0, 2, 2, 0, 1], range=(0, None))
    mood = country.field("mood", 0.8, range=(0, 1))
    grass = land.field("grass", ck.uniform(0, 1), range=(0, 1), max_step=0.2)
    hunger = people.field("hunger", ck.uniform(0, 1, name="luck"), range=(0, 1), reference=0.5)
    money = people.field("money", 50)
    health = people.field("health", "well", values=["well", "ill"])
    till = towns.field("till", 0, range=(-math.inf, None))
    price = towns.field("price", [1.0, 2.0], range=(0.1, 10))
    home = people.ref("home", land, capacity=1)
    friend = people.ref("friend", people, None, optional=True)
    ties = people.network("ties", [(0, 1), (1, 2), (4, 5)])
    weight = ties.field("weight", 1.5)
    demand = towns.derived("demand", ck.mean(hunger, by=towns))
    country.derived("wealth", ck.sum(money, by=country))
    m.constrain(price, mood, "bias", 0.5)
    ease = people.derived("ease", ck.fuse(ck.down(hunger), mood, weights=[2, 1]))
    people.derived("crowd", people.near(hunger, 0, 0.3).count() + ties.sum(weight * ck.own(ease)))
    people.derived("far", ck.minimum(ties.distance(0), 9) + ck.interp(rain, [0, 3], [1, 0]))
    recent = m.track("recent", demand, window=3)
    fed = m.watch("fed", demand, 0.3, tolerance=0.5)
    m.converge("calm", mood, 0.5, strategy="protect", safe=mood.add(-0.01))
    m.evolve(appetite, minimize=fed, step=0.1, window=4)
    m.invariant("solvent", money >= 0)
    unlucky = ck.chance(0.3)
    m.always("starve", hunger.add(appetite * 0.5))
    hungry = (hunger > 0.6).weight(0.7) & (price < 5).weight(0.3)
    eating = hunger.add(-0.4), ck.transfer(cost[health], money, till)
    m.when("eat", hungry, *eating, threshold=0.2, priority=1, otherwise=friend.set(people.random()))
    m.when("sicken", unlucky & ~(health == "ill"), health.set("ill"), ck.emit("sickness"), cooldown=2)
    outcome = health.set(ck.choice(["well", "ill"], p=[3, 1]))
    m.when("recover", (health == "ill") | ck.happened("sickness"), outcome, after=ck.integers(2, 4))
    rising = (recent.slope > 0) & demand.between(0.2, 0.9)
    m.when("scarcity", rising, price.ramp_to(3.0, step=0.1), every=2, rising=True)
    m.always("grow", grass.flow(land.neighbors(diagonal=False).mean(grass) - grass.shift(x=1)))
    m.when("walk", ~unlucky, home.set(land.neighbors().random(of=home)))
    meeting = ties.spawn(source=people.id, target=people.random(), weight=2.0)
    m.when("meet", (ck.tick % 4).astype(bool) ^ (ck.month == 1), meeting)
    return m


def test_a_script_with_every_statement_is_the_model_that_python_declares():
    assert digest(ck.parse(EVERYTHING), 8) == digest(everything_in_python(), 8)


def test_a_name_may_be_used_above_its_declaration():
    lines = ["Always [r]: a.x += twice", "Let twice = 2 * a.y", "Derived a.y = rate + t.lag(1)"]
    lines += ["Track [t] a.x window=2", "Param rate = 3", "Field a.x = 0", "Scale a", "Model late dt=2"]
    model = ck.parse("\n".join(lines))
    assert (list(model), model.name) == (["r", "a.y", "t", "rate", "a.x", "a"], "late")
    assert value("\n".join(lines), "a/x", 3) == 6 + 6 + 18


def test_of_two_sets_the_first_written_wins_whatever_they_wait_for():
    text = "Always [first]: room.n = late\nAlways [second]: room.n = 2\nParam late = 1\n" + ROOM
    assert value(text, "room/n", 1) == 1


@pytest.mark.parametrize(
    "formula",
    ["1 + 2 * x", "x - 2 - 3", "-x ** 2", "2 ** -x", "2.0 ** x ** 2", "7 // x % 2", "(1 + x) / 8", "1/3 + x"]
    + ["x > 1 and x < 2 or x == 3", "not x > 5 and x > 4", "1 <= x <= 3", "1_000 * x", ".5e1 * +x", "- -x"],
)
def test_operators_bind_as_in_python(formula):
    found = value(f"Scale a\nParam x = 3\nDerived a.y = {formula}", "a/y")
    assert found == pytest.approx(eval(formula, {"x": 3}), rel=1e-14)


def test_each_kind_of_assignment():
    fields = "".join(f"Field a.{name} = 6.0\n" for name in "pqrst")
    world = after(f"Scale a\n{fields}Always: a.p = 2; a.q += 2; a.r -= 2; a.s *= 2; a.t /= 2;", 1)
    assert [float(world.state["a"][name]) for name in "pqrst"] == [2, 8, 4, 12, 3]


def test_a_let_is_one_draw_and_each_written_draw_is_another():
    text = "Scale p size=200\nLet u = uniform()\nField p.same = u - u\nField p.other = uniform() - uniform()"
    state = after(text).state["p"]
    assert (state["same"] == 0).all() and (state["other"] != 0).all()


@pytest.mark.parametrize(
    "condition",
    [
        "room.a > 0.5 (权重=0.7) & room.b < 0.3 (权重=0.3)",
        "(room.a > 0.5)（权重＝0.7）且(room.b < 0.3)（权重＝0.3）",
        "条件(room.a > 0.5, 权重=0.7) 且 条件(room.b < 0.3, 权重=0.3)",
        "条件(权重=0.7) & 另一条件(权重=0.3)",
        "(room.a > 0.5).weight(0.7) AND 0.3 > room.b (Weight=0.3)",
    ],
)
def test_weights_in_each_spelling(condition):
    text = (
        f"{ROOM}令 条件 = room.a > 0.5\n令 另一条件 = room.b < 0.3\n当 [r] {condition} 阈值=0.1：room.n += 1"
    )
    assert after(text, 1).why("r").strength == pytest.approx(0.7 * 0.4 + 0.3 * 0.1)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [("room.a>0.5且room.b>0.5", False), ("room.a>0.5或room.b>0.5", True), ("非 room.b ≥ 0.5", True)],
)
def test_chinese_connectives(condition, holds):
    assert value(f"{ROOM}派生 room.c = {condition}", "room/c") is holds


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("people.x 聚合→ town.y 方式=max", 6),
        ("people.x 聚合→ town.y", 3),
        ("people.x → town.y 方式=WeightedAvg 权重=people.x", 41 / 9),
        ("people.x aggregate-> town.y method=Sum where=people.x > 1", 8),
        ("people.x > 1 -> town.y method=density", 2 / 3),
    ],
)
def test_a_link_aggregates(link, expected):
    assert value(f"{TOWN}Link {link}", "town/y") == pytest.approx(expected)


def test_a_link_takes_over_a_field_and_keeps_its_range():
    assert value(f"{TOWN}Field town.y = 0.0 range=0..5\nLink people.x -> town.y method=sum", "town/y") == 5


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("约束→ people.x", [1.3, 2.3, 6.3]),
        ("→ people.x 方式=Bias 强度=2", [1.6, 2.6, 6.6]),
        ("-> people.x mode=限制", [1, 2, 6]),
    ],
)
def test_a_link_constrains(link, expected):
    text = f"{TOWN}Field town.s = 0.8 range=0..1\nLink town.s {link}"
    assert value(text, "people/x", 1) == pytest.approx(expected)


def test_a_fusion_follows_its_parts():
    text = f"{ROOM}Field room.c = 连续融合(room.a↑, room.b↓)\nAlways: room.a -= 0.5"
    assert [value(text, "room/c", tick) for tick in (0, 1)] == pytest.approx([0.85, 0.6])


def test_later_lines_tune_a_deviation_and_an_evolution():
    text = """
        Param p = 0.5 bounds=0..1
        Scale a
        Field a.x = 1.0
        Watch [D] a.x target=p
        偏差[D] 收敛策略=LocalAdjustment
        偏差[D] 衰减率=0.03
        Evolve p 步长=0.02
        Evolve p window=5
        When [recall] a.x > 2: 使用经验("D")
    """
    m = ck.Model()
    p, x = m.param("p", 0.5, bounds=(0, 1)), m.macro("a").field("x", 1.0)
    m.evolve(p, m.converge("D", x, p, decay=0.03, strategy="local"), step=0.02, window=5)
    m.when("recall", x > 2, ck.experience("D"))
    assert digest(ck.parse(text)) == digest(m)


def test_safe_actions_can_read_their_own_watch():
    text = "Scale a\nField a.x = 3.0\nConverge [w] a.x target=1 strategy=protect:\n a.x -= w.error / 4"
    assert value(text, "a/x", 1) == 2.5


def test_a_sleeping_group_shares_out_its_pool_on_waking():
    text = """
        When [pay] tick < 2: towns.money_pool += 2
        Scale towns size=1
        Scale people size=2 within=towns
        Field people.money = 0
        Sleep people when=tick < 2 keep=[people.money]
    """
    assert [value(text, "people/money", tick) for tick in (2, 3)] == [[0, 0], [2, 2]]


def test_keywords_and_functions_can_be_users_names():
    text = """
        Scale link size=2
        Param gamma = 2
        Param tick = 10
        Param `and` = 100
        Field link.id = link.id() + 1000
        Field link.when = 0
        Always [it's #1: all]:
            link.when = gamma + tick + tick() + `and` + link.id + gamma(0).astype(int)
    """
    assert value(text, "link/when", 2) == [1113, 1114]


def test_tables_are_found_beside_the_script(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/farms.csv").write_text("name;town;area\nHill;B;1,5\nDale;A;2\nMoor;B;4\n")
    (tmp_path / "data/rain.csv").write_text("date,mm,wind\n2012-01-02,3,9\n2012-01-01,1,9\n")
    (tmp_path / "data/roads.csv").write_text("source,target\nHill,Moor\n")
    (tmp_path / "m.ws").write_text("""
        Model dt=1D start=2012-01-01
        Scale towns size=["A", "B"]
        Scale farms = "data/farms.csv" within=(towns, "town") label=name
        Network roads = "data/roads.csv" nodes=farms
        Input towns.rain = "data/rain.csv" column=mm
        Input towns.wind = read_table("data/rain.csv", separator=",").wind
        Field farms.copy = "data/farms.csv" column=area
        Derived towns.y = sum(farms.area + roads.sum(farms.copy), by=towns) * towns.rain + towns.wind
    """)
    out = ck.World(ck.read(tmp_path / "m.ws"), route="numpy").run(1)
    assert out["towns/y"].values.tolist() == [[2 + 9, 11 + 9], [6 + 9, 33 + 9]]
