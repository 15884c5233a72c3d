"""Cells of demand buy from their region, on a ledger that is exact to the coin."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cwsrkit import Model


def market(cells: int = 300_000, regions: int = 300, spending: float = 0.25, harvest: int = 100) -> Model:
    """Each cell bids the share `spending` of its cash for its region's crop, which is `harvest` a cell.

    Orders that the stock cannot fill are refused, and what is not sold spoils. The takings go back to the
    cells by the land that they own. A price follows the excess demand, and settles where the crop is just
    sold: at `spending / (1 + spending)` of the region's money, over its crop.
    """
    import cwsrkit as ck

    m = ck.Model("market")
    country = m.macro("country")
    region = m.meso("regions", regions, within=country)
    cell = m.micro("cells", cells, within=region)
    share = m.param("spending", float(spending), bounds=(0, 1))
    crop = region.derived("crop", m.param("harvest", harvest, bounds=(1, None)) * ck.count(cell, by=region))

    cash, till = cell.field("cash", ck.integers(50_000, 150_000)), region.field("till", 0)
    goods, stock = cell.field("goods", 0), region.field("stock", 0)
    price = region.field("price", 100, range=(1, None))
    order = cell.derived("order", ck.floor(share * cash / price).astype(int))
    m.always("reap", stock.set(crop))
    m.when("buy", order > 0, ck.transfer(order * price, cash, till), ck.transfer(order, stock, goods))

    land = cell.field("land", ck.integers(1, 10))
    estate = region.field("estate", ck.sum(land, by=region))
    m.always("pay rent", ck.transfer(till * land // estate, till, cash))

    excess = region.derived("excess", ck.sum(order, by=region) / crop - 1)
    m.always("reprice", price.add(ck.round(0.5 * price * ck.minimum(excess, 1)).astype(int)))

    money = country.derived("money", ck.sum(cash, by=country) + ck.sum(till, by=country))
    m.invariant("the ledger balances", money == country.field("minted", money))
    country.derived("mean_price", ck.mean(price, by=country))
    return m
