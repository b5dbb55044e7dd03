"""ir-lab evaluate"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ir_lab.cli.options import QrelsSource, Seed
from ir_lab.cli.printing import OutputFormat, print_table, terminal_width
from ir_lab.cli.reading import Encoding, QrelsFormat, TopicField, TopicNumbering
from ir_lab.core.errors import UserError
from ir_lab.core.progress import progress

if TYPE_CHECKING:
    from ir_lab.core.run import Run

RunFiles = Annotated[list[Path], Argument(metavar="RUN...", help="TREC or MS MARCO runs.")]


def _counting(description: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=description, rich_help_panel="What counts", **settings)


def _comparing(description: str, **settings: Any) -> Any:
    return Option(help=description, rich_help_panel="Comparing runs", **settings)


def evaluate(
    qrels: QrelsSource,
    runs: RunFiles,
    measure: Annotated[
        list[str] | None,
        Option(
            "--measure",
            "-m",
            help="Such as P@5, 'AP(rel=2)' or ndcg_cut_10; may be repeated.",
            show_default="AP nDCG@10 P@10 RR R@1000",
        ),
    ] = None,
    per_topic: Annotated[
        bool, Option("--per-topic", "-q", help="Print each topic's values too.")
    ] = False,
    preset: Annotated[
        Literal["ponte-croft", "trec_eval"] | None,
        Option(help="Print that paper's table for two runs, or that program's lines."),
    ] = None,
    format: OutputFormat = "table",
    topics: Annotated[
        str | None, _counting("Average over the judged ones among these topics or ids only.")
    ] = None,
    shared_topics: Annotated[
        bool, _counting("Average only over topics that every run has.", "--shared-topics")
    ] = False,
    rel: Annotated[int, _counting("The lowest grade that is relevant.", "--rel", "-l", min=1)] = 1,
    depth: Annotated[
        int | None, _counting("Score only this many results of each topic.", "--depth", "-k", min=1)
    ] = None,
    drop_self: Annotated[
        bool, _counting("Remove results whose id is their topic's.", "--drop-self")
    ] = False,
    ids: Annotated[
        Literal["checked", "exact", "loose", "position"],
        _counting(
            "checked refuses ids that look mismatched, and exact scores them as they are. "
            "loose ignores case, padding and prefixes; position pairs topics in order."
        ),
    ] = "checked",
    baseline: Annotated[
        str | None, _comparing("Test the other runs against this one.", metavar="RUN")
    ] = None,
    test: Annotated[
        Literal["t", "randomisation", "sign", "wilcoxon"], _comparing("The paired test.")
    ] = "t",
    correction: Annotated[
        Literal["holm", "bonferroni", "none"], _comparing("For comparing several runs.")
    ] = "holm",
    alpha: Annotated[float, _comparing("The level of tests and intervals.")] = 0.05,
    seed: Seed = 0,
    qrels_format: QrelsFormat = None,
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Score runs against relevance judgments, and compare them."""
    import ir_lab as ir
    from ir_lab.evaluation import presets
    from ir_lab.evaluation.scoring import LazyRuns
    from ir_lab.evaluation.spelling import DEFAULT_MEASURES
    from ir_lab.formats.topics import read_topic_ids

    paths = named_runs(runs)
    if baseline is not None:
        paths, baseline = with_baseline(runs, baseline)
    if preset == "trec_eval" and (format != "table" or baseline):
        raise UserError("--preset trec_eval prints trec_eval's lines; drop --format and --baseline")
    if preset == "ponte-croft" and per_topic:
        raise UserError("--preset ponte-croft has no per-topic values; drop --per-topic")
    if preset == "trec_eval" and measure:
        measure = presets.trec_eval_measures(measure)
    defaults = {"ponte-croft": presets.PONTE_CROFT, "trec_eval": presets.TREC_EVAL}
    tags = {}

    def read(name: str) -> "Run":
        run = ir.Run.read(paths[name], encoding=encoding)
        tags[name] = run.tag
        advance(1)
        return run

    judgments = ir.Qrels.read(qrels, format=qrels_format, encoding=encoding)
    chosen = topics and read_topic_ids(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    with progress("Scoring", len(paths)) as advance:
        report = ir.evaluate(
            judgments,
            LazyRuns(list(paths), read),
            measure or defaults.get(preset or "", DEFAULT_MEASURES),
            topics=chosen,
            shared_topics=shared_topics,
            rel=rel,
            depth=depth,
            drop_self=drop_self,
            ids=ids,
            baseline=baseline,
            test=test,
            correction=correction,
            alpha=alpha,
            seed=seed,
        )
    if preset == "trec_eval":
        # With -m, trec_eval prints those measures alone, and scripts count on it.
        shown_tags = tags if not measure or len(paths) > 1 else None
        print(presets.trec_eval_lines(report, tags=shown_tags, per_topic=per_topic))
    elif preset == "ponte-croft":
        print_table(presets.ponte_croft_table(report), format)
    else:
        print(report.render(format, per_topic=per_topic, width=terminal_width()))


def named_runs(paths: list[Path]) -> dict[str, Path]:
    """Each file under its name, or under its path as given if another has the same name."""
    uses = Counter(path.name for path in paths)
    named = {path.name if uses[path.name] == 1 else str(path): path for path in paths}
    if len(named) < len(paths):
        raise UserError(f"{Counter(paths).most_common(1)[0][0]} is given twice; give it once")
    return named


def with_baseline(paths: list[Path], baseline: str) -> tuple[dict[str, Path], str]:
    """The baseline is a run's name or its file, which need not be listed again among the runs."""
    named = named_runs(paths)
    if baseline in named or not Path(baseline).exists():
        return named, baseline
    for name, path in named.items():
        if path.samefile(baseline):
            return named, name
    named = named_runs([Path(baseline), *paths])
    return named, next(iter(named))
