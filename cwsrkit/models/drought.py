"""Farms in districts in one basin, through four years of real weather."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from cwsrkit import Model


def drought(farms: int = 1_000, districts: int = 20, weather: pd.DataFrame | None = None) -> Model:
    """Farms irrigate from a reservoir that rain and snowmelt fill, and take turns when it is low.

    Each farm is one hectare, and stored water is in m³. The hills and the reservoir grow with the farmland,
    so the number of farms does not change the story. The coefficients are plausible, not fitted.

    `weather` has a row for each date, with `precipitation` (mm), `temp_max` and `temp_min` (°C). The default
    is Seattle's from 2012 to 2015 (NOAA, public domain, as packaged by vega_datasets). Its last winter left
    little snow, and a hot, dry summer followed.
    """
    # Imported here because cwsrkit imports the gallery.
    import cwsrkit as ck

    if weather is None:
        with (files("cwsrkit.models") / "data" / "seattle-weather.csv").open(encoding="utf-8") as rows:
            weather = pd.read_csv(rows, index_col="date", parse_dates=True)

    m = ck.Model("drought", dt="1D", start=weather.index.min())
    basin = m.macro("basin")
    district = m.meso("districts", districts, within=basin)
    farm = m.micro("farms", farms, within=district)

    capacity = m.param("capacity", 340.0, bounds=(50, 2000))  # of the reservoir, mm over the farmland
    dose = m.param("dose", 15.0, bounds=(0, 30))  # mm in one watering
    restrict_below = m.param("restrict_below", 0.3, bounds=(0, 0.9))  # share of the capacity
    rota = m.param("rota", 14, bounds=(1, 30))  # days between a district's turns, while restricted
    warming = m.param("warming", 0.0, bounds=(-5, 5))  # °C added to every day

    rain = basin.input("rain", weather["precipitation"], unit="mm")
    high = basin.input("temp_max", weather["temp_max"], unit="°C") + warming
    low = basin.input("temp_min", weather["temp_min"], unit="°C") + warming
    heat = basin.derived("heat", high, unit="°C", reference=10)

    # The m³ that one millimetre makes, on one farm and on them all.
    on_one, on_all = 10, 10 * farm.size

    # The hills are 6 °C colder than the farms, and their snow is a second reservoir.
    brim = capacity * on_all
    reservoir = basin.field("reservoir", 0.7 * brim, range=(0, None), unit="m³")
    snow = basin.field("snow", 0.0, range=(0, None), unit="m³")
    level = basin.derived("level", reservoir / brim, range=(0, 1))
    hills = basin.derived("hills", (high + low) / 2 - 6, unit="°C")
    melt = basin.derived("melt", ck.clip(0.3 * hills * on_all, 0, snow), unit="m³")
    runoff = 0.5 * rain * on_all
    m.when("snowfall", hills <= 1, snow.add(runoff))
    m.when("runoff", hills > 1, reservoir.add(runoff))
    m.always("melt", snow.add(-melt), reservoir.add(melt))
    m.always("river", reservoir.add(-0.5 * level * on_all))
    m.when("spill", reservoir > brim, reservoir.add(brim - reservoir))

    # Rain thins out from the first district to the last, and each farm has its own soil and crop.
    exposure = district.field("exposure", 1.2 - 0.4 * (district.id + 0.5) / district.size)
    depth = farm.field("depth", ck.uniform(80, 160), unit="mm")
    thirst = farm.field("thirst", ck.uniform(0.8, 1.2))
    soaked = depth * on_one
    soil = farm.field("soil", soaked, range=(0, None), unit="m³")
    wetness = farm.derived("wetness", soil / soaked, range=(0, 1), reference=0.2)
    daylight = 1 + 0.6 * ck.cos((ck.day_of_year - 172) * 0.0172)
    m.always("rain", soil.add(rain * exposure * on_one))
    m.always("evaporate", soil.add(-0.15 * ck.maximum(high, 0) * daylight * thirst * wetness * on_one))
    m.when("drain", soil > soaked, soil.add(soaked - soil))

    # Restrictions lift at a higher level than they start, so that one shower does not end them.
    restricted = basin.field("restricted", False)
    m.when("restrict", ~restricted & (level < restrict_below), restricted.set(True))
    m.when("lift", restricted & (level > restrict_below + 0.1), restricted.set(False))
    allowed = district.derived("allowed", ~restricted | ((ck.tick + district.id) % rota == 0))

    # When the reservoir cannot serve everyone, lots are drawn for what is left.
    m.when(
        "irrigate",
        (wetness < 0.7).weight(0.75) & (heat > 18).weight(0.25) & allowed & ck.chance(0.8, name="pump works"),
        ck.transfer(dose * on_one, reservoir, soil),
        threshold=0.6,
    )

    district.derived("wetness", ck.mean(wetness, by=district))
    basin.derived("wilting", ck.density(wetness < 0.3, by=basin))
    return m
