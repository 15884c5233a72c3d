"""Judging claims: which transfers are granted, one firing at a time, and the balances that result.

The order matters only among firings that share an account which cannot meet them all. Only those are
sorted. The others go first, in row order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr.bounds import Bounds
from cwsrkit.expr.graph import Node, convert, spread, table
from cwsrkit.expr.irregular import Output, host_stage
from cwsrkit.expr.types import BOOL, BYTE, FLOAT, INDEX, INT, ONE, Domain, domain_of
from cwsrkit.host_kernels.table import view

# The plan starts with four words, and then has a record for each account, deal and claim. Most words
# of a record are places of arrays.
_ACCOUNTS, _DEALS, _OUTPUTS, _SCRATCH, _HEADER = range(5)
_BASE, _LOW, _HIGH, _IS_FLOAT, _BALANCE, _AVAILABLE, _DEMAND, _ACCOUNT_WORDS = range(8)
_FIRED, _LUCK, _RANK, _GRANTED, _FIRST_CLAIM, _END_CLAIM, _MOVED, _DEAL_WORDS = range(8)
_AMOUNT, _SOURCE, _SOURCE_ROWS, _TARGET, _TARGET_ROWS, _CLAIM_WORDS = range(6)
# The bits of an account's demand at one entity.
_CLAIMED, _SHARED, _SHORT = 1, 2, 4
_CONTESTED = _CLAIMED | _SHARED | _SHORT
_MOST = 2**63 - 1


def _output(arrays: Any, plan: Any, word: int, dtype: Any) -> Any:
    return view(arrays, plan[_OUTPUTS] + plan[word], dtype)


def _open(arrays: Any, plan: Any) -> None:
    for account in range(_HEADER, plan[_ACCOUNTS], _ACCOUNT_WORDS):
        base = view(arrays, plan[account + _BASE], np.int64)
        balance = _output(arrays, plan, account + _BALANCE, np.int64)
        available = _output(arrays, plan, account + _AVAILABLE, np.int64)
        for row in range(len(base)):
            balance[row] = base[row]
        for row in range(len(base)):
            available[row] = base[row]


# Compiled code may assume that integers never wrap, so these look before they add.
def _can_give(has: Any, amount: Any, low: Any, is_float: int) -> bool:
    return (is_float != 0 or has >= amount - _MOST - 1) and has - amount >= low


def _can_take(holds: Any, amount: Any, high: Any, is_float: int) -> bool:
    return (is_float != 0 or holds <= _MOST - amount) and holds + amount <= high


def _note(demand: Any, row: int, enough: bool) -> None:
    demand[row] |= _CLAIMED | (demand[row] & _CLAIMED) * _SHARED | (0 if enough else _SHORT)


def _survey(arrays: Any, plan: Any, deal: int, claim: int, dtype: Any) -> None:
    """Note the demand of one claim of every firing, as if all were granted."""
    source, target = plan[claim + _SOURCE], plan[claim + _TARGET]
    amounts, hopeful = (
        view(arrays, plan[claim + _AMOUNT], dtype),
        _output(arrays, plan, deal + _GRANTED, np.uint8),
    )
    givers, takers = (
        view(arrays, plan[claim + _SOURCE_ROWS], np.int32),
        view(arrays, plan[claim + _TARGET_ROWS], np.int32),
    )
    low, high = view(arrays, plan[source + _LOW], dtype)[0], view(arrays, plan[target + _HIGH], dtype)[0]
    base, is_partial = view(arrays, plan[source + _BASE], dtype), plan[deal + _MOVED] >= 0
    available, balance = (
        _output(arrays, plan, source + _AVAILABLE, dtype),
        _output(arrays, plan, target + _BALANCE, dtype),
    )
    asked, offered = (
        _output(arrays, plan, source + _DEMAND, np.int8),
        _output(arrays, plan, target + _DEMAND, np.int8),
    )
    is_float = plan[source + _IS_FLOAT]
    for row in range(len(hopeful)):
        if hopeful[row]:
            amount, giver, taker = amounts[row], givers[row], takers[row]
            # What is available only falls, so a claim that the whole of it cannot meet needs no turn.
            if amount > 0 and (
                base[giver] <= low if is_partial else not _can_give(base[giver], amount, low, is_float)
            ):
                hopeful[row] = 0
                continue
            can_give = _can_give(available[giver], amount, low, is_float)
            can_take = _can_take(balance[taker], amount, high, is_float)
            _note(asked, giver, can_give)
            _note(offered, taker, can_take)
            if can_give:
                available[giver] -= amount
            if can_take:
                balance[taker] += amount


def _is_contested(arrays: Any, plan: Any, deal: int, row: int) -> bool:
    for claim in range(plan[deal + _FIRST_CLAIM], plan[deal + _END_CLAIM], _CLAIM_WORDS):
        for side in range(claim + _SOURCE, claim + _TARGET + 1, _TARGET - _SOURCE):
            entity = view(arrays, plan[side + 1], np.int32)[row]
            if _output(arrays, plan, plan[side] + _DEMAND, np.int8)[entity] == _CONTESTED:
                return True
    return False


def _move(arrays: Any, plan: Any, deal: int, claim: int, row: int, dtype: Any) -> bool:
    source, target = plan[claim + _SOURCE], plan[claim + _TARGET]
    amount = view(arrays, plan[claim + _AMOUNT], dtype)[row]
    if amount == 0:
        return True
    giver, taker = (
        view(arrays, plan[claim + _SOURCE_ROWS], np.int32)[row],
        view(arrays, plan[claim + _TARGET_ROWS], np.int32)[row],
    )
    low, high = view(arrays, plan[source + _LOW], dtype)[0], view(arrays, plan[target + _HIGH], dtype)[0]
    available = _output(arrays, plan, source + _AVAILABLE, dtype)
    gives, takes = (
        _output(arrays, plan, source + _BALANCE, dtype),
        _output(arrays, plan, target + _BALANCE, dtype),
    )
    has, holds = available[giver], takes[taker]
    is_float = plan[source + _IS_FLOAT]
    can_give, can_take = _can_give(has, amount, low, is_float), _can_take(holds, amount, high, is_float)
    if plan[deal + _MOVED] >= 0:
        if has <= low or holds >= high:
            return False
        amount = min(amount if can_give else has - low, amount if can_take else high - holds)
        _output(arrays, plan, deal + _MOVED, dtype)[row] = amount
    elif not (can_give and can_take):
        return False
    # The limits act only on the rounding of a float that is taken to the last drop.
    available[giver], gives[giver] = max(has - amount, low), max(gives[giver] - amount, low)
    takes[taker] = min(takes[taker] + amount, high)
    return True


def _exchange(arrays: Any, plan: Any, claim: int, row: int, undo: Any, restore: bool) -> None:
    """Save or restore the bits of the three numbers that a claim changes."""
    for place in range(3):
        side = claim + (_TARGET if place == 2 else _SOURCE)
        column = _output(arrays, plan, plan[side] + (_BALANCE if place else _AVAILABLE), np.int64)
        entity = view(arrays, plan[side + 1], np.int32)[row]
        if restore:
            column[entity] = undo[claim + place]
        else:
            undo[claim + place] = column[entity]


def _judge_one(arrays: Any, plan: Any, deal: int, row: int, undo: Any) -> None:
    first, end = plan[deal + _FIRST_CLAIM], plan[deal + _END_CLAIM]
    for claim in range(first, end, _CLAIM_WORDS):
        if claim + _CLAIM_WORDS < end:
            _exchange(arrays, plan, claim, row, undo, False)
        if plan[plan[claim + _SOURCE] + _IS_FLOAT]:
            granted = _move(arrays, plan, deal, claim, row, np.float64)
        else:
            granted = _move(arrays, plan, deal, claim, row, np.int64)
        if not granted:
            for earlier in range(claim - _CLAIM_WORDS, first - 1, -_CLAIM_WORDS):
                _exchange(arrays, plan, earlier, row, undo, True)
            _output(arrays, plan, deal + _GRANTED, np.uint8)[row] = 0
            return


def _luck(arrays: Any, plan: Any, firing: int) -> float:
    return view(arrays, plan[(firing >> 32) + _LUCK], np.float64)[firing & 0xFFFFFFFF]


def _shuffle(arrays: Any, plan: Any, firings: Any, ordered: Any, ends: Any) -> None:
    """Sort by luck. It is uniform, so dealing into as many buckets as firings all but does it."""
    count = len(firings)
    ends[: count + 1] = 0
    for firing in firings:
        ends[int(_luck(arrays, plan, firing) * count) + 1] += 1
    for bucket in range(count):
        ends[bucket + 1] += ends[bucket]
    for firing in firings:
        bucket = int(_luck(arrays, plan, firing) * count)
        ordered[ends[bucket]] = firing
        ends[bucket] += 1
    for place in range(1, count):
        firing = ordered[place]
        luck = _luck(arrays, plan, firing)
        while place > 0 and _luck(arrays, plan, ordered[place - 1]) > luck:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = firing


def _judge(arrays: Any) -> None:
    plan = view(arrays, 0, np.int64)
    scratch = plan[_OUTPUTS] + plan[_SCRATCH]
    waiting, ordered = view(arrays, scratch, np.int64), view(arrays, scratch + 1, np.int64)
    ends, undo = view(arrays, scratch + 2, np.int32), view(arrays, scratch + 3, np.int64)
    _open(arrays, plan)
    for account in range(_HEADER, plan[_ACCOUNTS], _ACCOUNT_WORDS):
        _output(arrays, plan, account + _DEMAND, np.int8)[:] = 0
    for deal in range(plan[_ACCOUNTS], plan[_DEALS], _DEAL_WORDS):
        fired, granted = (
            view(arrays, plan[deal + _FIRED], np.uint8),
            _output(arrays, plan, deal + _GRANTED, np.uint8),
        )
        for row in range(len(fired)):
            granted[row] = fired[row]
        if plan[deal + _MOVED] >= 0:
            _output(arrays, plan, deal + _MOVED, np.int64)[:] = 0
        for claim in range(plan[deal + _FIRST_CLAIM], plan[deal + _END_CLAIM], _CLAIM_WORDS):
            if plan[plan[claim + _SOURCE] + _IS_FLOAT]:
                _survey(arrays, plan, deal, claim, np.float64)
            else:
                _survey(arrays, plan, deal, claim, np.int64)
    _open(arrays, plan)
    count = 0
    for deal in range(plan[_ACCOUNTS], plan[_DEALS], _DEAL_WORDS):
        granted = _output(arrays, plan, deal + _GRANTED, np.uint8)
        for row in range(len(granted)):
            if granted[row] and _is_contested(arrays, plan, deal, row):
                waiting[count] = deal << 32 | row
                count += 1
            elif granted[row]:
                _judge_one(arrays, plan, deal, row, undo)
        if deal + _DEAL_WORDS == plan[_DEALS] or plan[deal + _DEAL_WORDS + _RANK] != plan[deal + _RANK]:
            _shuffle(arrays, plan, waiting[:count], ordered, ends)
            for firing in ordered[:count]:
                _judge_one(arrays, plan, firing >> 32, firing & 0xFFFFFFFF, undo)
            count = 0


class Account(NamedTuple):
    """A field that claims draw on or pay into, as it stands before them."""

    domain: Domain
    base: Node
    low: Node
    high: Node


class Claim(NamedTuple):
    """Accounts are given by their place. Where the deal fires, the amount is >= 0 and the rows exist."""

    amount: Node
    source: int
    source_rows: Node
    target: int
    target_rows: Node


class Deal(NamedTuple):
    """One rule's claims, which each firing is granted together or not at all. `luck` is uniform on [0, 1)."""

    domain: Domain
    fired: Node
    luck: Node
    priority: float
    claims: Sequence[Claim]
    partial: bool


class Verdict(NamedTuple):
    """For each account its balance and what it could still give; for each deal where it was granted.

    A partial deal also has what it `moved`.
    """

    balances: list[Node]
    available: list[Node]
    granted: list[Node]
    moved: list[Node | None]


def judge(accounts: Sequence[Account], deals: Sequence[Deal]) -> Verdict:
    args: dict[Node, int] = {}
    outputs: list[Output] = []

    def given(node: Node, domain: Domain = ONE) -> int:
        return args.setdefault(spread(node, domain), len(args) + 1)

    def made(dtype: Any, domain: Domain, bounds: Bounds | None = None) -> int:
        outputs.append(Output(dtype, domain, bounds))
        return len(outputs) - 1

    ledgers = [
        [
            *(given(base, domain), given(low), given(high), base.dtype == FLOAT),
            *(made(base.dtype, domain), made(base.dtype, domain), made(BYTE, domain)),
        ]
        for domain, base, low, high in accounts
    ]
    deals_start = _HEADER + _ACCOUNT_WORDS * len(accounts)
    claims_start = deals_start + _DEAL_WORDS * len(deals)
    records: dict[int, list[int]] = {}
    claims: list[int] = []
    priorities = sorted({deal.priority for deal in deals})
    for place in sorted(range(len(deals)), key=lambda place: -deals[place].priority):
        deal, first = deals[place], claims_start + len(claims)
        for claim in deal.claims:
            claims.append(given(claim.amount, deal.domain))
            for account, rows in ((claim.source, claim.source_rows), (claim.target, claim.target_rows)):
                claims += [_HEADER + _ACCOUNT_WORDS * account, given(convert(rows, INDEX), deal.domain)]
        records[place] = [
            *(given(deal.fired, deal.domain), given(deal.luck, deal.domain), priorities.index(deal.priority)),
            *(made(BOOL, deal.domain), first, claims_start + len(claims)),
            made(deal.claims[0].amount.dtype, deal.domain) if deal.partial else -1,
        ]
    firings = Domain("firings", sum(deal.domain.size for deal in deals) + 1)
    header = [deals_start, claims_start, len(args) + 1, made(INT, firings)]
    plan = np.array(
        [*header, *(word for record in (*ledgers, *records.values()) for word in record), *claims], INT
    )
    outputs += [Output(INT, firings), Output(INDEX, firings), Output(INT, Domain("plan", len(plan)))]
    parts = host_stage(_judge, [table(plan, domain_of("plan", len(plan))), *args], outputs)
    in_order = [records[place] for place in range(len(deals))]
    return Verdict(
        [parts[ledger[_BALANCE]] for ledger in ledgers],
        [parts[ledger[_AVAILABLE]] for ledger in ledgers],
        [parts[record[_GRANTED]] for record in in_order],
        [parts[record[_MOVED]] if record[_MOVED] >= 0 else None for record in in_order],
    )
