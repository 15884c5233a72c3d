"""The experience library: what each watch learnt when its deviation last converged."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd

from cwsrkit.errors import ModelError, suggest
from cwsrkit.model.declarations import STRATEGIES
from cwsrkit.model.deviations import EXPERIENCE, library_column
from cwsrkit.numpy_kernels.evaluation import evaluate
from cwsrkit.runtime.changes import Change
from cwsrkit.runtime.moment import Moment

_COLUMNS = ["name", "scenario", "trigger", "strategy", "effectiveness", "uses", "tags", "peak", "last_used"]
_LONGEST_TEXT = 10_000_000


def library(moment: Moment) -> pd.DataFrame:
    rows = []
    for name, deviation in moment.lowered.deviations.items():
        values = evaluate(list(deviation.experience.values()), moment.state)
        entry, watch = dict(zip(EXPERIENCE, [value.item() for value in values], strict=True)), deviation.watch
        if entry["effectiveness"] >= 0:
            scenario = f"{watch.value} strayed from {watch.target}, to an intensity of {entry['peak']:.2g}"
            described = {
                "scenario": scenario,
                "trigger": f"{name}.error > {watch.tolerance}",
                "tags": list(watch.tags),
            }
            rows.append(entry | described | {"name": name, "strategy": STRATEGIES[entry["strategy"]]})
    return pd.DataFrame(rows, columns=_COLUMNS)


def search(entries: pd.DataFrame, keywords: str) -> pd.DataFrame:
    """The entries that mention every word, the most effective first."""
    texts = [
        " ".join([e.name, e.scenario, e.trigger, e.strategy, *e.tags]).casefold()
        for e in entries.itertuples()
    ]
    found = np.array([all(word in text for word in keywords.casefold().split()) for text in texts], bool)
    return entries[found].sort_values("effectiveness", ascending=False, kind="stable")


def to_json(entries: pd.DataFrame) -> str:
    return json.dumps(entries.to_dict("records"), ensure_ascii=False, indent=1)


def _checked(entry: Any, tick: int) -> dict[str, float]:
    def number(what: str, most: float, default: Any = None) -> float:
        value = entry.get(what, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
            raise ModelError(
                f"experience {entry['name']!r} needs {what} from 0 to {most:g}, and has {value!r}."
            )
        return value

    if entry.get("strategy") not in STRATEGIES:
        raise ModelError(
            f"experience {entry['name']!r} has no known strategy. "
            f"{suggest(entry.get('strategy'), STRATEGIES)}"
        )
    numbers = {
        "effectiveness": number("effectiveness", 1),
        "peak": number("peak", 1, 0),
        "uses": int(number("uses", 1e15, 0)),
    }
    return numbers | {"strategy": STRATEGIES.index(entry["strategy"]), "last_used": tick}


def from_json(text: Any, moment: Moment) -> dict[str, list[Change]]:
    """The changes that enter each experience which names one of this model's watches. Its text is not
    read.
    """
    try:
        entries = json.loads(text) if len(text) <= _LONGEST_TEXT else None
    except (TypeError, ValueError, RecursionError):
        entries = None
    if not isinstance(entries, list) or not all(
        isinstance(e, dict) and isinstance(e.get("name"), str) for e in entries
    ):
        raise ModelError(
            "this is not an experience library of at most 10 MB. "
            "Give the text that export_experience() returned."
        )
    watches = moment.lowered.deviations
    known = {entry["name"]: _checked(entry, moment.tick) for entry in entries if entry["name"] in watches}
    if entries and not known:
        raise ModelError(
            f"no watch here is named {entries[0]['name']!r}. {suggest(entries[0]['name'], watches)}"
        )
    return {
        name: [Change(library_column(name, what), np.array(value)) for what, value in values.items()]
        for name, values in known.items()
    }
