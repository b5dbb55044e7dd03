"""Importing an index that another program made: choosing the reader, and the analyzer."""

from os import PathLike
from pathlib import Path

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.topics import Topics
from ir_lab.index.foreign import ForeignIndex
from ir_lab.index.impacts import Verbatim
from ir_lab.index.importing import import_postings
from ir_lab.index.index import Index


def import_index(
    source: StrPath,
    path: StrPath,
    *,
    analyzer: Analyzer | None = None,
    analyzed: bool = False,
    impacts: bool = False,
    exported_for: Topics | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    memory: str = "2GB",
) -> Index:
    """Turn the index `source` into one of ours in the folder `path`. See docs/ciff.md.

    Queries go through `analyzer`, or with `analyzed` are only cut at white space. With `impacts`,
    the counts are learned weights. `exported_for` are the topics whose terms a partial source has.
    """
    require_kind(str, PathLike, source=source)
    if exported_for is not None:
        require_kind(Topics, exported_for=exported_for)
    if analyzer and analyzed:
        raise UserError("give --analyzed or the options of an analyzer, not both")
    analyzer = Verbatim() if analyzed else analyzer
    return import_postings(
        _opened(Path(source), analyzer, impacts, threads),
        path,
        analyzer=analyzer,
        impacts=impacts,
        queries=exported_for.texts if exported_for else (),
        overwrite=overwrite,
        threads=threads,
        memory=memory,
    )


def _opened(
    source: Path, analyzer: Analyzer | None, impacts: bool, threads: int | None
) -> ForeignIndex:
    if source.is_dir():
        if not any(source.glob("segments_*")):
            raise UserError(f"{source} is a folder with no Lucene index; give one, or a CIFF file")
        from ir_lab.interop.lucene_postings import LucenePostings

        return LucenePostings(source, analyzer, threads)
    from ir_lab.interop.ciff import CiffFile

    return CiffFile(source, impacts=impacts)
