"""What all plots share: the palette, a size that fits one column of a paper, and saving."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import NullLocator
from rich.cells import chop_cells

from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath, UserError
from ir_lab.report.fonts import families_for

# Okabe and Ito's colours, as in base.css, less the yellow that is too faint for a line.
BLACK, BLUE, VERMILLION, GREEN = "#000000", "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLACK, BLUE, VERMILLION, GREEN, "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#777777"
WIDTH, HEIGHT = 3.4, 2.4  # inches
DPI = 600

_MARKERS = "os^Dv<>PXh*"
_DASHES = ("-", "--", ":", "-.")
_LINE_HEIGHT = 0.145  # inches of a legend's row
_KEY_WIDTH = 0.3  # and of the line and gaps beside a name there
_CHARACTERS_PER_INCH = 16
# By format. With no dates, the same plot gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "png": {},
}
_STYLE = {
    "font.size": 7.5,
    "axes.labelsize": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
    "legend.columnspacing": 0.8,
    "legend.handlelength": 1.7,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.35,
    "text.parse_math": False,  # a name with $ in it is not a formula
    "svg.hashsalt": "ir_lab",
}


class Plot(Figure):
    """A Figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return plot_bytes(self, "png", dpi=300), {"width": round(150 * self.get_figwidth())}


@contextmanager
def drawing(
    texts: Iterable[str] = (), *, width: float = WIDTH, height: float = HEIGHT
) -> Iterator[Figure]:
    """A figure to draw on. `texts` are the user's words in it, for which fonts must be found."""
    with _styled({"font.family": families_for(texts)}):
        figure = Plot(figsize=(width, height), layout="constrained")
        yield figure
        # Laid out once: to do so at each save is slow, and shifts the result a little each time.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)


def line_style(number: int) -> dict[str, Any]:
    """Lines differ in marker as well as colour, for print in grey."""
    turn, colour = divmod(number, len(COLOURS))
    marker, dashes = _MARKERS[number % len(_MARKERS)], _DASHES[turn % len(_DASHES)]
    return {"color": COLOURS[colour], "marker": marker, "linestyle": dashes}


def label(text: str, inches: float = WIDTH - 0.8) -> str:
    r"""`text` in lines that fit, less the characters that an SVG file cannot hold.

    >>> label("a\0b"), label("abcdefghij", 0.5)
    ('a�b', 'abcdefgh\nij')
    """
    text = re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
    return "\n".join(chop_cells(text, int(inches * _CHARACTERS_PER_INCH)))


def add_legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """Below the axes, where it hides nothing. The figure grows to hold it."""
    width = figure.get_figwidth()
    labels = [label(name, width - 0.8) for name in handles]
    lines = [line for text in labels for line in text.split("\n")]
    sizes = [text_to_path.get_text_width_height_descent(t, FontProperties(), False) for t in lines]
    column = max(size[0] for size in sizes) / 72 + _KEY_WIDTH
    rows = math.ceil(len(labels) / max(width // column, 1))
    columns = math.ceil(len(labels) / rows)
    figure.set_figheight(figure.get_figheight() + (rows + len(lines) - len(labels)) * _LINE_HEIGHT)
    # Given labels, matplotlib keeps those that start with an underscore.
    figure.legend(handles.values(), labels, loc="outside lower center", ncols=columns)


def log_x(axes: Axes, ticks: Iterable[float]) -> None:
    """A logarithmic x axis with plain numbers at `ticks`."""
    axes.set_xscale("log")
    ticks = list(ticks)
    axes.set_xticks(ticks, [f"{tick:,.10g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def save_plot(figure: Figure, path: StrPath) -> None:
    """Write PDF, SVG or PNG at 600 dpi, as the name ends."""
    content = plot_bytes(figure, Path(path).suffix.removeprefix("."))
    with atomic_file(path) as temporary:
        temporary.write_bytes(content)


def plot_format(name: str) -> str:
    if name.lower() not in _METADATA:
        raise UserError.unknown("format for a plot", name, _METADATA)
    return name.lower()


def plot_bytes(figure: Figure, format: str, *, dpi: int = DPI) -> bytes:
    """Letters are drawn as outlines, so a file needs no font and has none that publishers refuse.

    matplotlib would embed Type 3 fonts in a PDF, or a faulty one for a font such as Noto CJK.
    """
    format, out = plot_format(format), io.BytesIO()
    with _styled({}):
        texts = figure.findobj(Text) if format == "pdf" else []
        plain = [text for text in texts if not text.get_path_effects()]
        for text in plain:
            text.set_path_effects([Normal()])
        figure.savefig(out, format=format, dpi=dpi, metadata=_METADATA[format])
        for text in plain:
            text.set_path_effects([])
    return out.getvalue()


@contextmanager
def _styled(settings: dict[str, Any]) -> Iterator[None]:
    """Our settings, whatever the user's are."""
    with matplotlib.style.context(["default", _STYLE | settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `families_for` says so once
        yield
