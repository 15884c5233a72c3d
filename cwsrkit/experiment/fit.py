"""What `ck.calibrate` found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cwsrkit.model.page import Page, Shown, Table

GRADIENT, SEARCH = "gradient", "search"
_METHODS = {
    GRADIENT: "JAX gradients (least squares)",
    SEARCH: "a derivative-free search (differential evolution)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Shown):
    """What `ck.calibrate` returns. Print it for the estimates.

    Attributes:
        params: The best values, ready for `World(m, params=...)`.
        loss: The loss at those values.
        method: "gradient" or "search".
        reason: Why that method was used.
        doubts: Why the fit has not `converged`, if it has not.
        spread: Each parameter's estimate, standard error and 95% interval.
        correlation: How the parameters' errors go together.
        trials: Every point that was tried, with its loss.
        fitted: Each observation beside the model's mean, and the 90% range of its seeds.
        seeds: How many runs made each point.
    """

    params: Mapping[str, Any]
    loss: float
    method: str
    reason: str
    doubts: Sequence[str]
    spread: pd.DataFrame
    correlation: pd.DataFrame
    trials: pd.DataFrame
    fitted: pd.DataFrame
    seeds: int

    @property
    def converged(self) -> bool:
        """Whether it settled on values that the data determines."""
        return not self.doubts

    def plot(self) -> Any:
        """The data as points and the fit as a line, in the range of its seeds, as a HoloViews object."""
        from cwsrkit.experiment.plots import fit_plot

        return fit_plot(self.fitted)

    def page(self) -> Page:
        seeds = f" of {self.seeds} seeds each" * (self.seeds > 1)
        heading = f"Fit to {len(self.fitted):,} observations{'' if self.converged else ', NOT CONVERGED'}"
        rows: list[tuple[str, ...]] = [
            (str(title), f"{row.estimate:.4g}", f"{row.low:.4g} to {row.high:.4g}")
            for title, row in self.spread.iterrows()
        ]
        notes: list[tuple[str, ...]] = [
            ("why", self.reason),
            ("loss", f"{self.loss:.4g}"),
            ("trials", f"{len(self.trials):,}{seeds}"),
            *(("doubt", doubt) for doubt in self.doubts),
        ]
        tables = [
            Table(("parameter", "estimate", "95% interval"), rows),
            Table(("method", _METHODS[self.method]), notes),
        ]
        return Page(heading, tables)
