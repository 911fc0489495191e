"""A fit, drawn with matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._flags import MARKED_FLAGS, decode_flags
from ._inputs import Scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_POINTS = 4000
READING_COLOR, CURVE_COLOR, MARKED_COLOR, OUTLIER_COLOR = "#787878", "#005ab5", "#f0a000", "#dc3220"


def draw_fit(model: _core.Model, axis: tuple[Scale, str] | None, level: float, ax: Axes | None) -> Axes:
    """The curve along its one column, or else the readings against the fit."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(10, 4.5), layout="constrained")[1]
    x, y = model.training_rows()
    row_x: Any
    if axis is None:
        row_x = model.fitted(None)
        ax.axline((np.nanmin(row_x),) * 2, slope=1, color=CURVE_COLOR, label="fitted")
        ax.set_xlabel("fitted")
    else:
        scale, name = axis
        grid = np.linspace(np.nanmin(x), np.nanmax(x), CURVE_POINTS)[:, np.newaxis]
        row_x, grid_x = scale.decode_values(x[:, 0]), scale.decode_values(grid[:, 0])
        lower, upper = model.confidence_band(grid, level, None)
        ax.fill_between(
            grid_x, lower, upper, color=CURVE_COLOR, alpha=0.25, lw=0, label=f"{100 * level:g}% band"
        )
        ax.plot(grid_x, model.predict(grid, None), color=CURVE_COLOR, lw=1.2, label="fitted", zorder=3)
        ax.set_xlabel(name, parse_math=False)

    is_outlier = np.zeros(len(y), dtype=bool)
    is_outlier[model.outliers()] = True
    # Sentinels would flatten the plot, so outliers far from the good rows are drawn at its edge.
    low, high = np.nanmin(y[~is_outlier]), np.nanmax(y[~is_outlier])
    clipped = np.clip(y, low - (high - low) / 2, high + (high - low) / 2) if high > low else y
    is_clipped = is_outlier & (clipped != y)
    ax.plot(row_x[~is_outlier], y[~is_outlier], ".", color=READING_COLOR, ms=3, label="readings", zorder=1)
    is_marked = np.isin(decode_flags(model.get_flags(None)), MARKED_FLAGS)
    if is_marked.any():
        ax.plot(row_x[is_marked], y[is_marked], ".", color=MARKED_COLOR, label="kept but marked", zorder=4)
    for rows, marker, label in (
        (is_outlier & ~is_clipped, "o", "outliers"),
        (is_clipped, "^", "off the scale"),
    ):
        if rows.any():
            ax.plot(
                row_x[rows], clipped[rows], marker, color=OUTLIER_COLOR, mfc="none", label=label, zorder=4
            )
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
