"""The %%worldscript cell magic."""

from __future__ import annotations

import sys
from typing import Any

from cwsrkit.errors import Error
from cwsrkit.script.reading import model_of
from cwsrkit.world import World

USUAL_TICKS = 20


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext cwsrkit` calls this, and so does importing the kit in IPython."""
    from IPython.core import magic_arguments as arguments

    @arguments.magic_arguments()
    @arguments.argument("--ticks", type=int, default=USUAL_TICKS, help="how many to run (%(default)s)")
    @arguments.argument("--seed", type=int, help="without it, one is picked")
    @arguments.argument("--route", default="auto", help="as in ck.World (%(default)s)")
    @arguments.argument("--model", default="model", help="the variable for the Model (%(default)s)")
    @arguments.argument("--world", default="world", help="the variable for the World (%(default)s)")
    @arguments.argument("--out", default="out", help="the variable for the records (%(default)s)")
    def worldscript(line: str, cell: str) -> Any:
        """Read the cell as WorldScript, run it, and show the world."""
        given = arguments.parse_argstring(worldscript, line)
        try:
            # The empty line stands for the magic's own, so that line numbers are the cell's.
            model = model_of("\n" + cell, "<cell>")
            world = World(model, seed=given.seed, route=given.route)
            # Before the run, so that a world whose tick fails can be asked why.
            shell.push({given.model: model, given.world: world})
            shell.push({given.out: world.run(given.ticks)})
        except Error as error:
            # The mistake is in the cell, which the kit's own frames would only bury.
            message = f"{type(error).__name__}: {error}"
            error._render_traceback_ = message.splitlines  # type: ignore[attr-defined]
            raise
        return world

    shell.register_magic_function(worldscript, "cell")


if "IPython" in sys.modules and (running := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(running)
