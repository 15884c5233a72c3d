"""The only classes that a store can name. Their names, and those of their fields, are part of the format."""

from __future__ import annotations

from cwsrkit.fields import clock, kinds
from cwsrkit.fields.grid import Grid
from cwsrkit.model import actions, declarations, handles, networks, spaces, verbs
from cwsrkit.model.chance import Draw
from cwsrkit.model.functions import Aggregate
from cwsrkit.runtime import changes

# Dataclasses and NamedTuples. A field that is added later needs a default, which older stores then take.
CLASSES: list[type] = [
    actions.Action,
    actions.Place,
    actions.Signal,
    actions.Transfer,
    Aggregate,
    changes.Change,
    changes.Update,
    clock.Clock,
    declarations.Catalogue,
    declarations.ConstraintDeclaration,
    declarations.DerivedDeclaration,
    declarations.EvolveDeclaration,
    declarations.FieldDeclaration,
    declarations.InputDeclaration,
    declarations.InvariantDeclaration,
    declarations.ParamDeclaration,
    declarations.ProcedureDeclaration,
    declarations.RuleDeclaration,
    declarations.ScaleDeclaration,
    declarations.TrackDeclaration,
    declarations.WatchDeclaration,
    Draw,
    handles.Statistic,
    kinds.Kind,
    declarations.Edges,
    declarations.SleepDeclaration,
    actions.Spawn,
    Grid,
    handles.Related,
    networks.End,
    networks.Path,
    spaces.Around,
    verbs.Event,
]

# These are compared with `is`, so an equal copy would not do.
SINGLETONS = (kinds.BOOL, kinds.FLOAT, kinds.INT)
