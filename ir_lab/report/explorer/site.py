"""The explorer's pages over a loaded study, apart from HTTP."""

import io
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path

from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.progress import progress
from ir_lab.experiments.study_folder import REPORT, Study
from ir_lab.report.explorer.collection import MAX_QUERY_LENGTH, Collection, Query
from ir_lab.report.explorer.document_page import document_page
from ir_lab.report.explorer.rankings_page import rankings_page
from ir_lab.report.explorer.topics_page import topics_page
from ir_lab.report.explorer.view import SORTS, View
from ir_lab.report.pages import environment

PAGES = {
    "/": ("topics.html", topics_page),
    "/topic": ("rankings.html", rankings_page),
    "/search": ("rankings.html", rankings_page),
    "/document": ("document.html", document_page),
}


class Site:
    """`index` replaces the study's own. `run_code` allows steps such as `mine.py:MyScorer`."""

    def __init__(
        self, folder: StrPath, *, index: StrPath | None = None, run_code: bool = False
    ) -> None:
        self._study = study = Study.open(folder)
        if index and len(study.collections) > 1:
            raise UserError(f"--index is for a study of one collection, and {folder} has several")
        self._lock = threading.Lock()
        self._collections: dict[str, Collection] = {}
        with progress("Loading", sum(map(len, map(study.systems, study.collections)))) as advance:
            for name in study.collections:
                own = Collection(study, name, index=index, run_code=run_code)
                for system in study.systems(name):
                    own.load_system(study, system)
                    advance(1)
                self._collections[name] = own
                self._visit(own)

    def page(self, path: str, given: Mapping[str, str]) -> str:
        template, make = PAGES[path]
        with self._working():
            view = View.of(self._collections, given)
            return self._render(template, view=view, path=path, **make(view))

    def fault_page(self, message: str) -> str:
        view = View.of(self._collections, {})
        return self._render("fault.html", view=view, path="", message=message)

    def completions(self, given: Mapping[str, str]) -> list[str]:
        with self._working():
            completer = View.of(self._collections, given).collection.completer
            return completer.complete(Query.typed(given.get("q", "")).text)

    def report(self) -> Path | None:
        with suppress(UserError):  # a link that leads out of the study
            if (path := self._study.path(REPORT)).is_file():
                return path
        return None

    @contextmanager
    def _working(self) -> Iterator[None]:
        """One thing at a time, and without the stages' progress bars and notes."""
        with self._lock, redirect_stderr(io.StringIO()):
            yield

    def _visit(self, collection: Collection) -> None:
        """Load the templates and kernels now, so that a first visit is as quick as any."""
        given = {"collection": collection.name, "topic": collection.topic_ids[0]}
        hits = collection.hits(collection.baseline, collection.query(given["topic"]))
        given |= {"id": hits[0].doc_id if hits else ""}
        # A neural model waits until a visitor asks for it.
        light = [name for name, system in collection.systems.items() if system.is_ready]
        given |= dict.fromkeys(("system", "against"), light[0]) if light else {}
        for path in PAGES if light else ("/", "/topic"):
            with suppress(UserError):
                self.page(path, given)
        self.completions(given | {"q": "a"})

    def _render(self, template: str, **values: object) -> str:
        return (
            environment(__package__)
            .get_template(template)
            .render(
                study=self._study.folder.resolve().name,
                collections=list(self._collections),
                has_report=self.report() is not None,
                sorts=SORTS,
                log1p=math.log1p,
                max_query_length=MAX_QUERY_LENGTH,
                **values,
            )
        )
