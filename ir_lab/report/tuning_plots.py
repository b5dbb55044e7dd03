"""The response surface of a grid search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ir_lab.core.errors import UserError
from ir_lab.experiments.tuning import Tuning
from ir_lab.report import style

_MAX_TICKS = 10
_MAX_VECTOR_CELLS = 600  # a larger grid is drawn as an image, to keep the file small
_CHOSEN: dict[str, Any] = {
    "marker": "*",
    "markersize": 9,
    "linestyle": "none",
    "color": style.VERMILLION,
    "markeredgecolor": "white",
    "markeredgewidth": 0.5,
    "clip_on": False,
    "zorder": 3,
}


def plot_tuning(tuning: Tuning, parameters: str | Sequence[str] | None = None) -> Figure:
    """A curve over one parameter or a map over two, with a star at each fold's choice.

    By default they are the first two that vary. Any others take their best values at each place.
    """
    names = [parameters] if isinstance(parameters, str) else parameters or varied(tuning)[:2]
    stored = tuning.to_dict()
    points = [row["point"] for row in stored["surface"]]
    chosen = [fold["point"] for fold in stored["folds"]]
    if len(names) > 2:
        raise UserError(f"a plot shows one or two parameters, not {len(names)}")
    for name in names:
        if name not in _names(points):
            raise UserError.unknown("parameter", name, _names(points))
    levels = [_levels(points, name) for name in names]

    def place(point: dict[str, Any]) -> tuple[int, ...]:
        return tuple(own[point.get(name)] for name, own in zip(names, levels, strict=True))

    surface = np.full([len(own) for own in levels], np.nan)
    np.fmax.at(surface, tuple(np.transpose([place(point) for point in points])), tuning.values)
    stars = np.transpose([place(point) for point in chosen])

    with style.drawing([*names, *(str(level) for own in levels for level in own)]) as figure:
        axes = figure.add_subplot()
        if len(names) == 1:
            x = _curve(axes, list(levels[0]), surface)
            [star] = axes.plot(x[stars[0]], surface[stars[0]], **_CHOSEN)
            axes.set_ylabel(style.label(tuning.measure))
        else:
            _map(figure, axes, levels, surface, tuning.measure)
            [star] = axes.plot(*stars, **_CHOSEN)
            axes.set_ylabel(style.label(names[1]))
        axes.set_xlabel(style.label(names[0]))
        style.add_legend(figure, {"Chosen by a fold" if len(chosen) > 1 else "Chosen": star})
    return figure


def varied(tuning: Tuning) -> list[str]:
    """The parameters that have several values or, if none has, the first."""
    points = [row["point"] for row in tuning.to_dict()["surface"]]
    return [name for name in _names(points) if len(_levels(points, name)) > 1] or _names(points)[:1]


def _names(points: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for point in points for name in point))


def _levels(points: list[dict[str, Any]], name: str) -> dict[Any, int]:
    """Each value's place along its axis."""
    values: list[Any] = list(dict.fromkeys(point.get(name) for point in points))
    return {v: place for place, v in enumerate(sorted(values) if _numeric(values) else values)}


def _numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _curve(axes: Axes, levels: list[Any], values: np.ndarray) -> np.ndarray:
    """Returns where the levels lie. Names are not joined by a line, since nothing is between."""
    numeric = _numeric(levels)
    x = np.array(levels) if numeric else np.arange(len(levels))
    marker = "o" if len(x) <= 50 or not numeric else ""
    axes.plot(x, values, color=style.BLUE, marker=marker, linestyle="-" if numeric else "none")
    if not numeric:
        _name_ticks(axes.xaxis, levels)
    elif 0 < 8 * x[0] < x[-1] and np.median(x) < (x[0] + x[-1]) / 4:  # a geometric grid
        style.log_x(axes, x[:: -(-len(x) // 6)])
    return x


def _map(figure: Figure, axes: Axes, levels: list[dict], surface: np.ndarray, measure: str) -> None:
    x, y = (np.arange(size + 1) - 0.5 for size in surface.shape)
    large = surface.size > _MAX_VECTOR_CELLS
    # Edges in the cells' colour hide the seams that viewers draw between them.
    edges: dict[str, Any] = {} if large else {"edgecolors": "face", "linewidth": 0.2}
    mesh = axes.pcolormesh(x, y, surface.T, cmap="cividis", rasterized=large, **edges)
    bar = figure.colorbar(mesh, label=style.label(measure), ticks=MaxNLocator(5))
    for frame in (*axes.spines.values(), *bar.ax.spines.values()):
        frame.set_visible(False)
    axes.grid(False)
    _name_ticks(axes.xaxis, list(levels[0]))
    _name_ticks(axes.yaxis, list(levels[1]))


def _name_ticks(axis: Axis, levels: list[Any]) -> None:
    places = range(0, len(levels), -(-len(levels) // _MAX_TICKS))
    texts = [f"{v:g}" if isinstance(v, float) else str(v) for v in (levels[p] for p in places)]
    crowded = axis.axis_name == "x" and len(texts) * (max(map(len, texts)) + 1) > 42  # type: ignore[attr-defined]
    axis.set_ticks(places, [style.label(text, 1) for text in texts], rotation=90 * crowded)
