"""Showing a panel in a notebook, directly or as an ipywidget."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from typing import Any

import panel as pn
from bokeh.models.ui.ui_element import UIElement
from panel.io.notebook import load_notebook, patch_inline_stylesheets

from cwsrkit.errors import ModelError

# For scripts that are on their way. An output waits 5 seconds for any, and then stays blank.
_PATIENCE_MS = 2000


def _is_under_a_prefix() -> bool:
    """Whether Jupyter is served below the root of its host, as on Binder and JupyterHub."""
    prefixes = [os.environ.get("JUPYTERHUB_SERVICE_PREFIX", "/")]
    if "JPY_PARENT_PID" in os.environ and importlib.util.find_spec("jupyter_server"):
        from jupyter_server.serverapp import list_running_servers

        prefixes += [
            s["base_url"] for s in list_running_servers() if str(s["pid"]) == os.environ["JPY_PARENT_PID"]
        ]
    return any(prefix != "/" for prefix in prefixes)


@functools.lru_cache(maxsize=1)
def _load_scripts(cell: int) -> None:
    """Put Panel's scripts in the output of each cell that is run, since running one again clears them."""
    config: Any = pn.config
    # Panel looks for its files at the root of the host, so under a prefix they must travel with the output.
    if _is_under_a_prefix():
        config.inline, config.notebook_resources = True, "cdn"
    pn.extension()
    if config.inline and getattr(getattr(sys.modules.get("holoviews"), "extension", None), "_loaded", False):
        # Panel then sends no scripts, trusting those that HoloViews asked the internet for.
        load_notebook(inline=True, load_timeout=_PATIENCE_MS)


def inline_styles(root: Any) -> None:
    """Otherwise they would come from the internet."""
    for model in root.select({"type": UIElement}):
        patch_inline_stylesheets(model)


class Displayed(pn.viewable.Viewer):
    def laid_out(self) -> pn.Column:
        raise NotImplementedError

    def __panel__(self) -> pn.Column:
        if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
            _load_scripts(shell.execution_count)
        return self.laid_out()

    def ipywidget(self) -> Any:
        """This as an ipywidget, for a `VBox`, a `Tab` or any other ipywidgets layout."""
        if not importlib.util.find_spec("jupyter_bokeh"):
            raise ModelError("an ipywidget needs jupyter_bokeh. Install it, or the kit's `lab` extra.")
        widget = pn.ipywidget(self._create_view())
        # Combined events wait for the kernel to say that it is idle, which a subshell never does.
        widget.combine_events = False
        with widget._document.models.freeze():
            inline_styles(widget._model)
        widget.update_from_model(widget._model)
        return widget
