"""Households and firms in one country, whose tax drains the economy until evolution cuts it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def economy(households: int = 2_000, firms: int = 10, evolve: bool = True) -> Model:
    """Households earn at one firm and buy bread at another. A tax on wages pays the jobless a benefit.

    The `levy` starts far higher than the benefits need, so coins pile up in the treasury, and firms that
    cannot pay lay workers off. With `evolve`, the world tunes the levy to lessen hunger. It judges a change
    by the last month alone, so while the treasury is full it cuts too far.

    A tick is a day. The numbers are illustrative, not fitted.
    """
    # Imported here because cwsrkit imports the gallery.
    import cwsrkit as ck

    m = ck.Model("economy")
    country = m.macro("country")
    firm = m.meso("firms", firms, within=country)
    household = m.micro("households", households, within=country)

    levy = m.param("levy", 30, bounds=(0, 50))  # coins from each wage
    wage = m.param("wage", 110, bounds=(50, 200))
    price = m.param("price", 100, bounds=(50, 200))
    benefit = m.param("benefit", 80, bounds=(0, 200))

    # Coins are integers and move only by transfer, so the invariant can ask for equality.
    cash = household.field("cash", ck.integers(100, 700), unit="coins")
    till = firm.field("till", 400 * household.size // firm.size, unit="coins")
    treasury = country.field("treasury", 0, unit="coins")
    circulating = country.derived("circulating", ck.sum(cash, by=country) + ck.sum(till, by=country))
    money = country.field("money", circulating, unit="coins")
    m.invariant("money is conserved", circulating + treasury == money)

    # A firm that cannot pay lets the worker go. `otherwise` covers the jobless too, so "hire" outranks it.
    employer = household.ref("employer", firm)
    employed = household.field("employed", ck.chance(0.9))
    m.when("wages", employed, ck.transfer(wage, till[employer], cash), otherwise=employed.set(False))
    m.when("quit", employed & ck.chance(0.02), employed.set(False))
    m.when("hire", ~employed & ck.chance(0.2), employed.set(True), employer.set(firm.random()), priority=1)
    m.when("tax", employed, ck.transfer(levy, cash, treasury), priority=1)
    m.when("welfare", ~employed, ck.transfer(benefit, treasury, cash))

    # Bread is three days in the making. A sale is one deal, and whoever buys nothing tries another shop.
    shop = household.ref("shop", firm)
    stock = firm.field("stock", 5 * household.size // firm.size, unit="loaves")
    pantry = household.field("pantry", 1, unit="loaves")
    m.when("bake", employed, stock[employer].add(2), after=3, overlap=True)
    m.when("go stale", stock >= 10, stock.add(-(stock // 10)))
    m.when(
        "buy",
        pantry < 2,
        ck.transfer(price, cash, till[shop]),
        ck.transfer(1, stock[shop], pantry),
        otherwise=shop.set(firm.random()),
    )
    m.when("eat", pantry > 0, pantry.add(-1))

    country.derived("jobless", ck.density(~employed, by=country))
    hungry = country.derived("hungry", ck.density(pantry == 0, by=country))

    # What circulates should not change in a week by more than 4% of all the money.
    week = m.track("last week", circulating, window=8)
    m.watch("circulation", circulating, week.lag(7), tolerance=0.04, scale=money)
    if evolve:
        m.evolve(levy, minimize=hungry, step=0.1, window=30)
    return m
