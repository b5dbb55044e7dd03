"""HtmlReport: findings as one HTML file that needs nothing else, and their plots as files."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from markupsafe import Markup, escape
from matplotlib.figure import Figure

from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath
from ir_lab.core.progress import progress
from ir_lab.report.findings import Findings, Panel, file_stem
from ir_lab.report.pages import environment
from ir_lab.report.style import DPI, plot_bytes, plot_format, save_plot


@dataclass(frozen=True, eq=False, repr=False)
class HtmlReport:
    """`key` marks a report that a command writes unasked, and may therefore replace."""

    title: str
    collections: Sequence[Findings]
    experiment: str = ""
    key: str = ""

    @cached_property
    def plots(self) -> dict[str, Figure]:
        """Under names that suit files. A change to a figure shows in what is written later."""
        figures = {}
        with progress("Drawing", len(self._panels)) as advance:
            for name, panel in self._panels.items():
                figures[name] = panel.draw()
                advance(1)
        return figures

    def html(self) -> str:
        images, figures = {}, self.plots
        with progress("Writing the report", len(figures)) as advance:
            for name, panel in self._panels.items():
                files = {
                    f: b64encode(plot_bytes(figures[name], f)).decode() for f in ("svg", "pdf")
                }
                width, height = (figures[name].get_size_inches() * DPI).round().astype(int)
                images[panel] = {"name": name, "width": width, "height": height, **files}
                advance(1)
        template = environment().get_template("report.html")
        return template.render(page=self, images=images, table=lambda t: Markup(t._repr_html_()))

    def write(self, path: StrPath) -> None:
        html = self.html()
        with atomic_file(path) as temporary:
            temporary.write_bytes(html.encode(errors="replace"))

    def save_plots(self, folder: StrPath, formats: str | Iterable[str] = "pdf") -> list[Path]:
        """Write every plot into `folder` in each of `formats`: pdf, svg or png."""
        chosen = dict.fromkeys(map(plot_format, [formats] if isinstance(formats, str) else formats))
        files = {Path(folder, f"{n}.{f}"): plot for n, plot in self.plots.items() for f in chosen}
        with progress("Saving plots", len(files)) as advance:
            for path, figure in files.items():
                save_plot(figure, path)
                advance(1)
        return list(files)

    @cached_property
    def _panels(self) -> dict[str, Panel]:
        """Under names that differ even where letter case is ignored."""
        named, taken = {}, set()
        for findings in self.collections:
            prefix = findings.name if len(self.collections) > 1 else ""
            for panel in (panel for panels in findings.panels.values() for panel in panels):
                stem = file_stem(f"{prefix}-{panel.name}")
                names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
                name = next(name for name in names if name.casefold() not in taken)
                taken.add(name.casefold())
                named[name] = panel
        return named

    def __repr__(self) -> str:
        return f"<HtmlReport: {self.title}, with {len(self._panels)} plots>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe title="Report" style="{style}" srcdoc="{escape(self.html())}"></iframe>'
