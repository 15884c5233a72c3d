import random
import re
import subprocess
import sys
from dataclasses import dataclass, replace

import pytest

import cwsrkit as ck
from cwsrkit.model.declarations import ParamDeclaration
from cwsrkit.model.expression import Expr
from cwsrkit.model.units import check_units, require_same


class Site:
    """Fields `site.a`, `site.b` and so on, and declarations that are checked without being declared."""

    def __init__(self, *units, dt="1D"):
        self.model = ck.Model(dt=dt)
        scale = self.model.meso("site", 2)
        self.fields = [scale.field(name, 1.0, unit=unit) for name, unit in zip("abc", units, strict=False)]
        scale.derived("result", 0.0)
        self.model.always("rule")

    def check(self, name, **changes):
        catalogue = self.model.snapshot()
        check_units(catalogue, replace(catalogue.declarations[name], **changes))


def derive(formula, *units, into=None):
    site = Site(*units)
    site.check("site.result", formula=formula(*site.fields), unit=into)


def write(verb, target, value, dt="1D"):
    site = Site(target, value, dt=dt)
    a, b = site.fields
    site.check("rule", actions=(getattr(a, verb)(b),))


def refused(text):
    return pytest.raises(ck.ModelError, match=re.escape(text))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a + b,
        lambda a, b: (a + 1) - b,
        lambda a, b: -a < b,
        lambda a, b: abs(a) == b,
        lambda a, b: a.between(0, b),
        lambda a, b: ck.clip(a, 0, b),
        lambda a, b: ck.maximum(ck.round(a).astype(int), b),
        lambda a, b: ck.where(a > 0, a, b),
        lambda a, b: ck.sum(a) + ck.mean(a) + ck.min(a) + ck.max(a) + b,
        lambda a, b: ck.sqrt(a**2) + b,
        lambda a, b: Expr("novel", a + b),
    ],
)
def test_a_clash_shows_the_conversion(formula):
    with refused("Convert it: `site.b * 1000.0`"):
        derive(formula, "mm", "m")


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, c: a + b * 1000,
        lambda a, b, c: a / 1000 < b,
        lambda a, b, c: a + b * c,
        lambda a, b, c: ck.where(b > 1, a, c),
        lambda a, b, c: a + Expr("novel", b),
        lambda a, b, c: a + ck.count(b > 0) + ck.log(b) + b.astype(bool) + b**c,
    ],
)
def test_what_may_be_a_conversion_is_let_through(formula):
    derive(formula, "mm", "m", None)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("mm", "millimetres"),
        ("L/m²", "mm"),
        ("m s-1", "m/s"),
        ("kg/(m**2*s)", "kg m^-2 s^-1"),
        ("people per km2", "persons/km^2"),
        ("kWh", "kW·h"),
        ("coin", "Coins"),
        ("€", "EUR"),
        ("euros", "€"),
        ("℃", "degC"),
        ("°C", "degrees Celsius"),
        ("°C", "K"),
        ("dBm", "dB"),
        ("kg N/ha", "kg/ha"),
        ("J/kg*K", "J/kg/K"),
        ("mm", "mm/tick"),
        ("1/day", "per day"),
    ],
)
def test_spellings_that_can_mean_the_same_are_let_through(a, b):
    derive(lambda a, b: a + b, a, b)


@pytest.mark.parametrize(
    ("a", "b", "fix"),
    [
        ("people", "coins", "different things"),
        ("件", "kg", "different things"),
        ("gold coins", "people", "different things"),
        ("°C", "mm", "different things"),
        ("€/kg", "€/g", "* 1000.0`"),
        ("m²", "ha", "* 10000.0`"),
        ("km/h", "m s-1", "* 3.6`"),
        ("%", "fraction", "* 100.0`"),
        ("°F", "°C", "* 1.8`, and then add 32 unless"),
        ("1/°C", "1/°F", "* 1.8`."),
    ],
)
def test_different_units_are_refused(a, b, fix):
    with refused(fix):
        derive(lambda a, b: a + b, a, b)


def test_products_and_quotients_carry_their_units():
    derive(lambda a, b: a * b, "€/kg", "kg", into="€")
    derive(lambda a, b: a * b, "€/person", "people", into="€")
    derive(lambda a, b: a / b, "mm", "mm", into="doses")
    derive(lambda a: a * ck.time, "km/day", into="km")
    with refused("derived field 'site.result': it follows a formula"):
        derive(lambda a, b: a / b, "€/kg", "kg", into="€")


def test_temperatures_add_subtract_and_multiply():
    derive(lambda a, b: a + b - a, "°C", "degC", into="°C")
    derive(lambda a: a + 273.15, "°C", into="K")
    derive(lambda a, b, c: (a - b) * c, "°C", "°C", "J/K", into="J")


def test_first_values_and_conditions_are_checked():
    site = Site("mm", "m")
    a, b = site.fields
    with refused("field 'site.a': it is given a first value"):
        site.check("site.a", first=b)
    with refused("rule 'rule': `site.a > site.b` compares"):
        site.check("rule", condition=a > b)


@pytest.mark.parametrize("verb", ["set", "add"])
def test_a_write_must_be_in_the_unit_of_its_field(verb):
    write(verb, "mm", "mm")
    with refused("site.b * 0.001"):
        write(verb, "m", "mm")


def test_a_flow_takes_a_rate_per_day_if_ticks_have_a_length():
    write("flow", "mm", "mm/d", dt="6h")
    write("flow", "mm", "mm/h", dt=0.5)
    with refused("site.b * 24.0"):
        write("flow", "mm", "mm/h", dt="1h")
    with refused("Use .add("):
        write("flow", "mm", "mm")
    with refused("Use .flow("):
        write("add", "mm", "mm/day")


def test_a_parameter_with_a_unit_is_held_to_it():
    @dataclass(frozen=True, eq=False)
    class Measured(ParamDeclaration):
        unit: str | None = None

    site = Site("g")
    dose, catalogue = site.model.param("dose", 1.0), site.model.snapshot()
    require_same(catalogue, site.fields[0], dose, "it doses")
    catalogue.declarations["dose"] = Measured(**vars(catalogue.declarations["dose"]) | {"unit": "kg"})
    with refused("it doses, but the units clash: `site.a` is in g and `dose` is in kg."):
        require_same(catalogue, site.fields[0], dose, "it doses")


@pytest.mark.parametrize(
    "unit",
    ["9**9**9**9", "m^99999999999", "m*" * 9999, "(" * 99, "m)", "1/0", "", " ", "-", "m^", "ﷺ" * 99, 5],
)
def test_text_with_no_clear_reading_is_only_a_label(unit):
    derive(lambda a, b: a + b, "kg", unit)


def test_no_text_breaks_the_check():
    parts = [*"()*/^-.10 2°%€_\n\0", "**", "m", "Ym", "degC", "kilo", "dB", "nan", "per", "12", "g_e", "²"]
    pick = random.Random(1)
    for _ in range(300):
        a, b = ("".join(pick.choices(parts, k=pick.randint(1, 4))) for _ in range(2))
        try:
            derive(lambda a, b: a + b, a, b)
        except ck.ModelError as error:
            assert "the units clash" in str(error)


def test_the_drought_model_passes_without_loading_pint():
    script = (
        "import sys, cwsrkit as ck; from cwsrkit.model.units import check_units;"
        "catalogue = ck.models.drought().snapshot();"
        "[check_units(catalogue, item) for item in catalogue.declarations.values()];"
        "assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
