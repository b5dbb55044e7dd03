"""LETOR (SVMlight) files: a row of features, with a label, for each topic and document."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import first_repeat
from ir_lab.core.progress import progress
from ir_lab.core.qrels import Qrels
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.core.run import FeatureMatrix, Run
from ir_lab.core.strings import from_buffers
from ir_lab.formats.letor_lines import MAX_FEATURE, Fault, Lines, scan
from ir_lab.formats.output import writing
from ir_lab.formats.source import Chunk, Source, open_source, read_lines, uncompressed_name

_DOC_ID = r"(?i)(?:^|\s)doc[-_]?(?:id|no)\s*[=:]\s*(\S+)"
_ONE_WORD = r"^\s*(\S+)\s*$"
_NAME = r"(?i)^\s*feature (\d{1,9}): *(\S.*?)\s*$"
_LAYOUT = "a row is `label qid:topic 1:value 2:value ... # comment`, with spaces between"
_CAUSES = {
    Fault.LABEL: f"the label {{word}} is not a whole number; {_LAYOUT}",
    Fault.PAIR: f"cannot read {{word}}; {_LAYOUT}",
    Fault.VALUE: "the value in {word} is not a finite number, such as 0.5; where one is missing, "
    "put in the topic's lowest",
    Fault.RANGE: "the value in {word} is too large for 32 bits; clip it, or take its logarithm",
    Fault.NUMBER: f"the feature in {{word}} is past the limit of {MAX_FEATURE:,}; renumber them",
    Fault.REPEAT: "{word} gives a feature that this row has already; keep one",
}
_VALUES_AT_ONCE = 1 << 21


class SparseFeatures(FeatureMatrix):
    """Unnamed features from a file that omits zeros: there may be more, which are 0 throughout."""


class _Block(NamedTuple):
    """`values` has feature n in column n, from 0."""

    rows: pl.DataFrame
    values: np.ndarray
    n_pairs: int
    has_feature_zero: bool


def read_letor(path: StrPath, *, encoding: str = "utf-8") -> tuple[Run, Qrels]:
    """The rows as a run with features, ranked in the file's order, and their labels."""
    with open_source(path, encoding=encoding) as source:
        return letor_from(source)


def letor_from(source: Source) -> tuple[Run, Qrels]:
    blocks: list[_Block] = []
    names: dict[int, str] = {}
    with progress(f"Reading {source.name}", 1) as advance:
        for chunk in source.chunks():
            blocks.append(_read_block(source, chunk, names))
            advance(chunk.progress)
    if not any(block.n_pairs for block in blocks):
        raise UserError(f"{source.name} has no rows with features; {_LAYOUT}")
    rows = _identified(source, pl.concat(block.rows for block in blocks))
    topic_ids = rows["topic_id"].unique(maintain_order=True)
    topics = rows["topic_id"].cast(pl.Enum(topic_ids)).to_physical().to_numpy()
    order, sizes = np.argsort(topics, kind="stable"), np.bincount(topics)
    features = _features(source, blocks, names, np.argsort(order))
    scores = -spans(-sizes, sizes).astype(np.float64)
    tag = Path(uncompressed_name(source.name)).stem
    run = Run(tuple(topic_ids), offsets_of(sizes), order, scores, rows["doc_id"], features, tag)
    return run, Qrels(rows.select("topic_id", "doc_id", "grade"))


def write_letor(run: Run, path: StrPath, qrels: Qrels | None = None) -> None:
    """Write the features of `run`, names first. A row without a judgment gets the label 0."""
    require_kind(Run, run=run)
    require_kind(str, PathLike, path=path)
    if run.features is None:
        raise UserError(f"{run!r} has no features to write; add them with ir.Features")
    names, values = run.features.names, run.features.values
    bare = replace(run, features=None)
    grades = pl.lit(0) if qrels is None else _labels(bare, qrels)
    rows = bare.to_frame().with_columns(grade=grades)
    step = max(1, _VALUES_AT_ONCE // len(names))
    with writing(path) as file, progress(f"Writing {path}", len(run)) as advance:
        if list(names) != [str(number + 1) for number in range(len(names))]:
            for number, name in enumerate(names, 1):
                file.write(f"# feature {number}: {' '.join(name.split())}\n".encode())
        for start in range(0, len(run), step):
            columns = values[start : start + step].astype(np.float32).T
            fields = rows[start : start + step].select(
                "grade",
                ("qid:" + pl.col("topic_id")).alias("topic"),
                *(
                    (f"{number}:" + pl.Series(column).cast(pl.String)).alias(str(number))
                    for number, column in enumerate(columns, 1)
                ),
                ("#docid = " + pl.col("doc_id")).alias("document"),
            )
            text = fields.write_csv(None, separator=" ", include_header=False, quote_style="never")
            file.write(text.encode())
            advance(fields.height)


def _labels(run: Run, qrels: Qrels) -> pl.Series:
    require_kind(Qrels, qrels=qrels)
    qrels = qrels.matched_to(run.topic_ids)
    grades = qrels.grades_of(run)
    if len(run) and grades.is_null().all():
        raise UserError(
            "the qrels judge none of the run's rows; check that the two belong together"
        )
    if unjudged := set(run.topic_ids) - set(qrels.topic_ids):
        note(f"{len(unjudged):,} topics have no judgments, so all their labels are 0.")
    return grades.fill_null(0)


def _read_block(source: Source, chunk: Chunk, names: dict[int, str]) -> _Block:
    """Also adds to `names` those that the chunk's comment lines declare."""
    data = np.frombuffer(chunk.data, np.uint8)
    lines = Lines.room_for(chunk.n_lines, int(np.count_nonzero(data == ord(":"))))
    fault, line, start = scan(data, *lines)
    if fault != Fault.NONE:
        word = chunk.data[start : start + 40].split()[0].decode(errors="ignore")
        raise source.error(chunk.first_line + line, _CAUSES[fault].format(word=repr(word)))

    def texts(edges: np.ndarray) -> pl.Series:
        sizes = edges[:, 1] - edges[:, 0]
        return from_buffers(data[spans(edges[:, 0], sizes)], offsets_of(sizes))

    is_row = ~np.isnan(lines.labels)
    remarks = ~is_row & (lines.comments[:, 1] > 0)
    for line, remark in zip(
        chunk.line_numbers[remarks], texts(lines.comments[remarks]), strict=True
    ):
        if (named := re.match(_NAME, remark)) and (
            names.setdefault(int(named[1]), named[2]) != named[2]
        ):
            cause = f"feature {named[1]} is {names[int(named[1])]} above, but {named[2]} here"
            raise source.error(line, f"{cause}; join only files with the same features")
    comments = texts(lines.comments[is_row])
    rows = pl.DataFrame(
        {
            "line": chunk.line_numbers[is_row],
            "topic_id": texts(lines.topics[is_row]),
            "doc_id": comments.str.extract(_DOC_ID),
            "word": comments.str.extract(_ONE_WORD),
            "grade": lines.labels[is_row].astype(np.int32),
        }
    )
    n_pairs = int(lines.sizes.sum())
    numbers = lines.numbers[:n_pairs]
    values = np.zeros((rows.height, numbers.max(initial=0) + 1), np.float32)
    starts = np.arange(rows.height) * values.shape[1]
    values.ravel()[np.repeat(starts, lines.sizes[is_row]) + numbers] = lines.values[:n_pairs]
    return _Block(rows, values, n_pairs, numbers.min(initial=1) == 0)


def _identified(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    """With a topic id and a document id on every row. The default is `topic-place`, from 1."""
    without_topic = rows.filter(pl.col("topic_id") == "")
    if without_topic.height == rows.height:
        rows = rows.with_columns(topic_id=_topics_from_sizes(source, rows))
    elif without_topic.height:
        raise source.error(without_topic[0, "line"], "this row has no qid:, but others do; add it")
    # One-word comments are ids if they tell each topic's rows apart.
    if rows["word"].has_nulls() or first_repeat(rows.select("topic_id", "word")):
        default = pl.format("{}-{}", "topic_id", pl.int_range(1, pl.len() + 1).over("topic_id"))
    else:
        default = pl.col("word")
    rows = rows.with_columns(pl.col("doc_id").fill_null(default)).drop("word")
    if repeat := first_repeat(rows.select("topic_id", "doc_id")):
        first_line, topic_id, doc_id, _ = rows.row(repeat[0])
        cause = f"topic {topic_id} has document {doc_id} on line {first_line} too; keep one"
        raise source.error(rows[repeat[1], "line"], cause)
    return rows


def _topics_from_sizes(source: Source, rows: pl.DataFrame) -> pl.Series:
    """LightGBM's way: a file beside this one has each topic's number of rows."""
    plain = Path(uncompressed_name(source.name))
    groups = plain.with_name(f"{plain.name}.query")
    if not groups.is_file():
        cause = f"no row has a qid:, and there is no {groups} with the topics' sizes; {_LAYOUT}"
        raise source.error(rows[0, "line"], cause)
    sizes: list[int] = []
    for line, text in read_lines(groups):
        if not re.fullmatch(r"\s*[0-9]{0,12}\s*", text):
            raise UserError.at(groups, line, f"expected a number of rows, not {text[:40]!r}")
        sizes += map(int, text.split())
    if sum(sizes) != rows.height:
        raise UserError(
            f"{groups} counts {sum(sizes):,} rows, but {source.name} has {rows.height:,}; "
            "use the two files that belong together"
        )
    # With the file's name in them, a test set's topics cannot pass for the training set's.
    prefix = "_".join(plain.name.split())
    return f"{prefix}-" + pl.Series(np.repeat(np.arange(len(sizes)) + 1, sizes)).cast(pl.String)


def _features(
    source: Source, blocks: list[_Block], names: dict[int, str], places: np.ndarray
) -> FeatureMatrix:
    """One matrix, with the file's row i at `places[i]`. It empties `blocks` to save memory."""
    first = 0 if 0 in names or any(block.has_feature_zero for block in blocks) else 1
    last = max(*(block.values.shape[1] - 1 for block in blocks), *names, 0)
    if last > MAX_FEATURE or (names and len(set(names.values())) < last + 1 - first):
        raise UserError(
            f"{source.name} has features {first} to {last}, but does not give each a name of its "
            "own; add lines such as `# feature 1: bm25`, or remove them all"
        )
    numbers = range(first, last + 1)
    sparse = not names and sum(block.n_pairs for block in blocks) < len(places) * len(numbers)
    values = np.zeros((len(places), len(numbers)), np.float32)
    while blocks:
        block = blocks.pop().values[:, first:]
        places, own = np.split(places, [len(places) - len(block)])
        values[own, : block.shape[1]] = block
    named = tuple(names.get(number, str(number)) for number in numbers)
    return (SparseFeatures if sparse else FeatureMatrix)(named, values)
