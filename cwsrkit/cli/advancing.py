"""What `run` and `resume` share: take the ticks, keep what came of them, and report."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cwsrkit as ck
from cwsrkit.cli import explaining, loading, output
from cwsrkit.cli.messages import UsageError, tell
from cwsrkit.cli.options import add_entity, add_records, value
from cwsrkit.model.declarations import InputDeclaration
from cwsrkit.store.manifest import WORLD


def _span(text: str) -> slice:
    first, dots, last = text.partition("..")
    return slice(value(first) if first else None, value(last) if last else None if dots else value(first))


def declare(parser: argparse.ArgumentParser) -> None:
    group = add_records(parser)
    group.add_argument("--save", metavar="STORE", help="save the world and its past, for `resume` and `why`")
    group.add_argument("-q", "--quiet", action="store_true", help="print no summary")
    told = parser.add_argument_group("explaining")
    told.add_argument(
        "--explain",
        action="store_true",
        help=f"show each rule's strength and threshold, for the first {explaining.MOST_STEPS} steps",
    )
    told.add_argument(
        "--explain-at", type=_span, metavar="TICK[..TICK]", help="explain these ticks or dates instead"
    )
    add_entity(told, "whom to explain; by default the first of each scale")


def check(options: argparse.Namespace) -> None:
    """Before any work is done."""
    if options.record and not options.output:
        raise UsageError("--record chooses what goes to --output. Add one, or --output - for stdout")
    if options.entity and not (options.explain or options.explain_at):
        raise UsageError("--entity chooses whom to explain. Add --explain")
    if options.save and options.output:
        store, records = (Path(path).resolve() for path in (options.save, options.output))
        if store.is_relative_to(records) or records.is_relative_to(store):
            raise UsageError("--save and --output need places of their own")
    output.check_output(options.output, options.force)
    if options.save:
        output.refuse_taken(options.save, options.force, WORLD)


def digest_lines(world: ck.World) -> str:
    return (
        f"Digest at tick {world.tick:,} with seed {world.seed}, the same on every route\n  {world.digest()}"
    )


def _explained(
    world: ck.World, start: int, selection: dict[str, Any], options: argparse.Namespace
) -> Iterator[str]:
    ticks = range(start, world.tick)[: explaining.MOST_STEPS]
    if options.explain_at:
        ticks = world.model.clock.span(options.explain_at, world.tick - 1)
        if not ticks:
            raise ck.ModelError(f"--explain-at names no step so far. The world is at tick {world.tick}.")
    yield from explaining.explanation(world, ticks, selection)
    if not options.explain_at and ticks.stop < world.tick:
        yield f"For later steps, use --explain-at {ticks.stop}..{world.tick - 1}"
    yield ""


def advance(world: ck.World, options: argparse.Namespace) -> None:
    """A run that fails or is interrupted still gives what it had done."""
    start, selection = world.tick, loading.selection(world.model, options)
    explaining.check_selection(world, selection, has_run=False)
    stop: BaseException | None = None
    with output.record_store(options.output) as store:
        try:
            records = world.run(
                loading.length(world.model, options.ticks, start),
                record=options.record if options.output else [],
                every=options.every,
                progress=options.progress,
                store=store,
            )
        except (ck.TickError, KeyboardInterrupt) as error:
            partial: Any = getattr(error, "partial", None)
            if partial is None:
                raise
            stop, records = error, partial
    if options.save:
        world.save(options.save)
    if options.output:
        output.write_records(records, options.output, options.force)
    report = sys.stderr if options.output == output.STDOUT else sys.stdout
    if options.explain or options.explain_at:
        for line in _explained(world, start, selection, options):
            print(line, file=report)
    if stop is not None:
        kept = " and ".join(path for path in (options.output, options.save) if path)
        tell(
            f"stopped at tick {world.tick:,} with seed {world.seed}"
            + (kept and f", and wrote {kept} that far")
        )
        raise stop
    if not options.quiet:
        print(world, file=report)
        if any(len(item.rows) == world.tick for item in world.model.snapshot().all(InputDeclaration)):
            print("\nThe inputs end before this tick, so what reads them is nan.", file=report)
        print(f"\n{digest_lines(world)}", file=report)
