"""A state, carried over to an edited model."""

from __future__ import annotations

import functools
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from cwsrkit.errors import ModelError
from cwsrkit.expr.graph import Node
from cwsrkit.expr.random import SEED
from cwsrkit.expr.rings import shape_of
from cwsrkit.expr.types import ONE, Array
from cwsrkit.fields.kinds import FLOAT, INT
from cwsrkit.fields.population import alive_name, id_name, next_id_name, parent_name
from cwsrkit.model.declarations import (
    Catalogue,
    Declaration,
    EvolveDeclaration,
    FieldDeclaration,
    ParamDeclaration,
    RuleDeclaration,
    ScaleDeclaration,
    TrackDeclaration,
    located,
)
from cwsrkit.model.layouts import store_parents
from cwsrkit.model.memory import owner_of
from cwsrkit.model.networks import ENDS
from cwsrkit.model.stored_fields import stored_data
from cwsrkit.program.delays import delay_owner
from cwsrkit.program.lowering import Lowered, lower
from cwsrkit.runtime.first_values import completed, refuse_crowding
from cwsrkit.runtime.growth import widened
from cwsrkit.runtime.moment import ARMED, Moment, column_of, tuning_name


def _has_other_edges(old: Lowered, new: Lowered, name: str) -> bool:
    ends = [[lowered.quantities.get(f"{name}.{end}") for lowered in (old, new)] for end in ENDS]
    return any(
        isinstance(a, FieldDeclaration)
        and isinstance(b, FieldDeclaration)
        and a is not b
        and not (isinstance(a.first, np.ndarray) and np.array_equal(a.first, b.first))  # type: ignore[arg-type]
        for a, b in ends
    )


def _kept_populations(old: Moment, new: Lowered) -> dict[str, Array]:
    kept: dict[str, Array] = {}
    for declared in new.catalogue.all(ScaleDeclaration):
        if not isinstance(old.lowered.catalogue.declarations.get(declared.name), ScaleDeclaration):
            continue
        before, scale = (lowered.reader.layout(declared.name) for lowered in (old.lowered, new))
        is_same = before.known_labels().equals(scale.known_labels()) and (
            scale.is_dynamic
            or (before.shape == scale.shape and np.array_equal(before.present(None), scale.present(None)))
        )
        is_same = is_same and not (declared.network and _has_other_edges(old.lowered, new, scale.name))
        if not is_same and any(
            scale.name in (field.scale, field.kind.target)
            for field in old.lowered.catalogue.all(FieldDeclaration)
        ):
            raise ModelError(
                f"{scale.name} now has other entities, so its state cannot be kept. Make a new World."
            )
        if before.moves and scale.grid and scale.parent and not scale.moves and is_same:
            assert before.parent is not None
            if not np.array_equal(before.rows_in(before.parent, old.state), before.parent_rows):  # type: ignore[arg-type]
                raise ModelError(
                    f"cells of {scale.name} have moved among {before.parent.name}, and the edited model "
                    "would put them back. "
                    f"Keep a rule that sets {scale.name}.parent, even one that never fires, or make a new "
                    "World."
                )
        if before.is_dynamic and is_same:
            names = alive_name(scale.name), id_name(scale.name), next_id_name(scale.name)
            kept |= {name: old.state.column(name) for name in names}
    return kept


def _kept_field(old: Moment, new: Lowered, field: FieldDeclaration, before: FieldDeclaration) -> Array:
    values, shape = old.state.column(field.name), new.reader.layout(field.scale).domain.shape
    if before.kind.target and (
        field.kind != before.kind or (before.optional and not field.optional and (values < 0).any())
    ):
        raise ModelError(
            f"it held {before.kind.plural}, which do not fit it now. Give the new field another name."
        )
    if field.kind != before.kind or field.range != before.range:
        values = before.kind.shown(values)
        if before.kind in (INT, FLOAT) and field.kind in (INT, FLOAT):
            values = np.asarray(np.clip(values, *field.range))
        values = stored_data(new.reader, field, values)
    return values if values.shape == shape else column_of(values.reshape(-1), shape[0])


def _has_more_rows(old: Node, new: Node, lowered: Lowered) -> bool:
    """Whether a column is as it was, but for the spare rows of a scale that has begun to gain and lose
    entities.
    """
    is_spare = new.domain in lowered.turning and old.domain not in (new.domain, ONE)
    return shape_of(old)[: -1 if is_spare else None] == shape_of(new)[: -1 if is_spare else None]


def _kept_memory(old: Moment, new: Lowered, name: str) -> Array | None:
    now, before, number = (
        new.memories[name].now,
        old.lowered.memories.get(name),
        old.lowered.unstored.get(name),
    )
    if before is None:
        return np.broadcast_to(number.attr, shape_of(now)) if number and number.dtype == now.dtype else None
    fits = before.now.dtype == now.dtype and _has_more_rows(before.now, now, new)
    return widened(old.state.column(name), shape_of(now), False) if fits else None


def _track_by_entity(old: Moment, new: Lowered, track: TrackDeclaration) -> dict[str, Array]:
    """Once a scale begins to gain and lose entities, each counts the ticks that it has seen."""
    before = old.lowered.catalogue.declarations.get(track.name)
    if not isinstance(before, TrackDeclaration) or before.window != track.window:
        return {}
    was, trend = old.lowered.reader.trend(track.name), new.reader.trend(track.name)
    if not (
        was.scale
        and trend.scale
        and was.scale.name == trend.scale.name
        and was.value.kind is trend.value.kind
    ):
        return {}
    if was.scale.has_turnover or not trend.scale.has_turnover:
        return {}
    (past, seen), shape = trend.memories, shape_of(trend.memories[0].now)
    counts = np.full(was.scale.size, old.state.column(seen.name))
    return {
        past.name: widened(old.state.column(past.name).reshape(*shape[:-1], -1), shape, False),
        seen.name: widened(counts, shape_of(seen.now), False),
    }


def _kept_memories(old: Moment, new: Lowered, warn: bool) -> dict[str, Array]:
    """The columns of one owner are kept together or not at all."""
    owners = defaultdict[str, dict[str, Any]](dict)
    for name in new.memories:
        owners[owner_of(name)][name] = _kept_memory(old, new, name)
    for track in new.catalogue.all(TrackDeclaration):
        owners[track.title] |= _track_by_entity(old, new, track)
    whole = {
        owner for owner, columns in owners.items() if all(values is not None for values in columns.values())
    }
    now_immediate = {delay_owner(rule) for rule in new.rules.values() if rule.after is None}
    for name, memory in old.lowered.memories.items() if warn else ():
        owner = owner_of(name)
        if (
            owner not in whole
            and (owner in owners or owner in now_immediate)
            and (old.state.column(name) != memory.first).any()
        ):
            warnings.warn(
                f"the {owner} has changed in kind, so it starts afresh, with nothing pending.", stacklevel=5
            )
            now_immediate.discard(owner)
            owners.pop(owner, None)
    return {name: values for owner in whole for name, values in owners[owner].items()}


@functools.lru_cache(8)
def adapted(catalogue: Catalogue, before: Catalogue) -> Catalogue:
    """The edited model, marked with what its state still carries from the model before."""
    marked: dict[str, Declaration] = {}
    for name in before.populations - catalogue.populations:
        # Entities that have come and gone stay so, even if nothing spawns or removes any now.
        if isinstance(scale := catalogue.declarations.get(name), ScaleDeclaration):
            marked[name] = replace(scale, has_changed=True)
    for scale in catalogue.all(ScaleDeclaration):
        # So do moves and rewired edges, which a layout made from the declarations would undo.
        parent, ends = parent_name(scale.name), {f"{scale.name}.{end}" for end in ENDS if scale.network}
        has_moved = parent in before.declarations and parent not in catalogue.declarations
        is_rewired = ends and ends & before.written and not ends & catalogue.written
        if (has_moved and scale.parent and not scale.grid) or is_rewired:
            marked[scale.name] = replace(scale, has_changed=True)
    for rule in catalogue.all(RuleDeclaration):
        old = before.declarations.get(rule.name)
        can_wait = rule.after is not None or any(
            getattr(a, "verb", "") == "ramp_to" for a in rule.every_action()
        )
        if (
            can_wait
            and isinstance(old, RuleDeclaration)
            and (old.was_edited or repr([old, old.otherwise]) != repr([rule, rule.otherwise]))
        ):
            marked[rule.name] = replace(rule, was_edited=True)
    if not marked:
        return catalogue
    result = replace(catalogue, declarations=catalogue.declarations | marked)
    store_parents(result)
    return result


def carried_over(old: Moment, catalogue: Catalogue, warn: bool = False) -> Moment:
    """The state under an edited model. A parameter keeps its value unless the edit gave it another."""
    if catalogue.clock != old.lowered.clock:
        raise ModelError(
            "the edited model has another dt or start, so the state cannot be kept. Make a new World."
        )
    catalogue = adapted(catalogue, old.lowered.catalogue)
    rooms = {scale.name: scale.size for scale in old.lowered.commit.populations}
    new, fixed = lower(catalogue, old.lowered.capacities | rooms), old.state.fixed
    known = {SEED.attr: fixed[SEED.attr], **_kept_populations(old, new), **_kept_memories(old, new, warn)}
    for name, item in catalogue.declarations.items():
        before = old.lowered.catalogue.declarations.get(name)
        if isinstance(item, FieldDeclaration) and isinstance(before, FieldDeclaration):
            with located(item.title):
                known[name] = _kept_field(old, new, item, before)
        elif isinstance(item, ParamDeclaration) and isinstance(before, ParamDeclaration):
            if (
                item.kind == before.kind
                and item.labels == before.labels
                and np.array_equal(item.value, before.value)
            ):
                known[name] = (
                    fixed[name]
                    if item.range == before.range
                    else np.asarray(np.clip(fixed[name], *item.range))
                )
        elif (
            isinstance(item, EvolveDeclaration)
            and isinstance(before, EvolveDeclaration)
            and item.step == before.step
        ):
            known |= {column: fixed[column] for column in (tuning_name(item), ARMED)}
    moment = completed(new, known, old.tick)
    for field in catalogue.all(FieldDeclaration) if warn else ():
        refuse_crowding(moment, field)
    return moment
