"""All that a world is, as two files: a JSON document, and the arrays that it refers to."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cwsrkit.expr.random import SEED
from cwsrkit.expr.types import MOST_ENTITIES
from cwsrkit.fields.population import alive_name
from cwsrkit.model.declarations import Catalogue, ProcedureDeclaration
from cwsrkit.model.model import Model
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.program.program import State
from cwsrkit.runtime.changes import Logged, Update, seed_change
from cwsrkit.runtime.checkpoints import Checkpoints, Detour
from cwsrkit.runtime.moment import Moment
from cwsrkit.store.decoding import Decoder
from cwsrkit.store.encoding import Encoder
from cwsrkit.store.validation import check_catalogue, check_timeline, is_count, require

DOCUMENT, ARRAYS = "world.json", "world.npz"


class SavedWorld(NamedTuple):
    """The first three are a `Timeline.snapshot`. `seeds` are by their hashes, which is what states hold."""

    now: Moment
    checkpoints: Checkpoints
    changes: list[Logged]
    seeds: dict[int, int]
    graded: bool

    def model(self) -> Model:
        """The model that is running, ready to be edited."""
        catalogue, model = self.now.lowered.catalogue, Model(graded=self.graded)
        model._catalogue = replace(catalogue, declarations=dict(catalogue.declarations))
        model._read_afresh(catalogue)
        return model

    def check(self) -> None:
        capacities, moments = self.now.lowered.capacities, self.checkpoints.moments
        check_timeline(self.now, moments, self.changes, lambda catalogue: lower(catalogue, capacities))
        used = [moment.state.fixed[SEED.attr] for moment in (*moments, self.now)]
        used += [change.values for _, change in self.changes if change.name == SEED.attr]  # type: ignore[union-attr]
        require(all(seed.item() in self.seeds for seed in used), "it lacks a seed that it uses")


def write_world(folder: Path, saved: SavedWorld) -> None:
    encoder = Encoder()

    def of_moment(moment: Moment) -> dict[str, Any]:
        lowered, state = moment
        columns = {name: np.asarray(state.column(name)) for name in (*state.fixed, *state.moving)}
        return {
            "tick": int(state.tick),
            "model": encoder.encoded(lowered.catalogue),
            "capacities": encoder.encoded(lowered.capacities),
            "columns": encoder.encoded(columns),
        }

    document = {
        "graded": bool(saved.graded),
        "seeds": encoder.encoded(tuple(map(int, saved.seeds.values()))),
        "history_bytes": saved.checkpoints.budget,
        "now": of_moment(saved.now),
        "checkpoints": [of_moment(moment) for moment in saved.checkpoints.moments],
        "changes": [[int(tick), encoder.encoded(change)] for tick, change in saved.changes],
        "objects": encoder.objects,
    }
    if saved.checkpoints.detours:
        document["detours"] = saved.checkpoints.detours
    (folder / DOCUMENT).write_text(json.dumps(document, allow_nan=False), encoding="ascii")
    np.savez(folder / ARRAYS, *encoder.arrays, allow_pickle=False)


def read_files(folder: Path) -> tuple[Mapping[str, Any], list[np.ndarray]]:
    with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as archive:
        arrays = [archive[f"arr_{place}"] for place in range(len(archive))]
    return json.loads((folder / DOCUMENT).read_bytes()), arrays


def decoded_world(
    document: Mapping[str, Any], arrays: Sequence[np.ndarray], models: Sequence[Model] = ()
) -> SavedWorld:
    procedures = [item for model in models for item in model.snapshot().all(ProcedureDeclaration)]
    decoded = Decoder(document["objects"], arrays, procedures).decoded
    checked = functools.cache(check_catalogue)

    def lowering(catalogue: Catalogue, capacities: Mapping[str, int]) -> Lowered:
        for owner, capacity in capacities.items():
            require(is_count(capacity, 1, MOST_ENTITIES), f"the {owner} has room for {capacity!r}")
        checked(catalogue)
        return lower(catalogue, capacities)

    def moment(entry: Mapping[str, Any]) -> Moment:
        capacities, fixed = decoded(entry["capacities"]), dict(decoded(entry["columns"]))
        for owner, capacity in capacities.items():
            # Laying a population out takes memory for every row that it claims.
            rows = len(fixed[alive_name(owner)]) if alive_name(owner) in fixed else capacity
            require(capacity <= rows, f"{owner} has room for {capacity!r}, and {rows} rows")
        lowered = lowering(decoded(entry["model"]), capacities)
        moving = {name: fixed.pop(name) for name in lowered.plain.updates if name in fixed}
        return Moment(lowered, State(entry["tick"], moving, fixed))

    changes = [(tick, decoded(change)) for tick, change in document["changes"]]
    for catalogue in {change.catalogue for _, change in changes if isinstance(change, Update)}:
        check_catalogue(catalogue)
    require(is_count(document["history_bytes"], 0, 2**63), "its budget for checkpoints is not a size")
    detours, reached = tuple(Detour(*entry) for entry in document.get("detours", ())), 0
    for start, end, route in detours:
        is_span = is_count(start, reached, 2**53) and is_count(end, start + 1, 2**53)
        require(is_span and isinstance(route, str), "its log of inexact routes is out of order")
        reached = end
    moments = [moment(entry) for entry in document["checkpoints"]]
    checkpoints = Checkpoints(moments, document["history_bytes"], detours)
    seeds = {seed_change(seed).values.item(): seed for seed in decoded(document["seeds"])}
    saved = SavedWorld(moment(document["now"]), checkpoints, changes, seeds, bool(document["graded"]))
    saved.check()
    return saved
