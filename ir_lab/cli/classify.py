"""`ir-lab classify`: train text classifiers, evaluate and apply them, and use them on runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from ir_lab.cli import neural
from ir_lab.cli.judged import FeedbackQrels, ResidualQrels, read_feedback_qrels, write_residual
from ir_lab.cli.options import IndexFolder, Language, Output, Seed, given, refuse
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.reading import Encoding, QrelsFormat
from ir_lab.cli.stages import Candidates, RunFile, transform_run
from ir_lab.core.errors import UserError, note

if TYPE_CHECKING:
    from ir_lab.language.classifiers.classifier import Classifier

classify = Typer(help="Train and apply text classifiers, and filter or rerank runs with them.")

Data = Annotated[
    Path, Argument(metavar="DATA", help="`label TAB text` lines, a table or JSON Lines.")
]
ClassifierFile = Annotated[
    Path, Argument(metavar="MODEL", help="A file that `classify train` wrote.")
]
Want = Annotated[str | None, Option(metavar="LABEL", help="The label of good documents.")]
Avoid = Annotated[str | None, Option(metavar="LABEL", help="Or that of bad ones, such as spam.")]


@classify.command(no_args_is_help=True)
def split(
    data: Data,
    train: Annotated[Path, Option(help="Where to write the training texts.")],
    test: Annotated[Path, Option(help="Where to write the test texts.")],
    holdout: Annotated[
        float, Option(min=0, max=1, help="The share of each label to test on.")
    ] = 0.2,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Drop repeated texts, and split the rest at random."""
    import ir_lab as ir

    require_writable(train, test)
    texts = ir.LabelledTexts.read(data, encoding=encoding)
    first, rest = texts.split(1 - holdout, seed=seed)
    first.write(train)
    rest.write(test)
    note(
        f"Wrote {len(first):,} texts to {train} and {len(rest):,} to {test}. "
        f"Dropped {len(texts) - len(first) - len(rest):,} repeats."
    )


@classify.command(no_args_is_help=True)
def train(
    data: Data,
    output: Output,
    model: Annotated[
        str, Option(metavar="SPEC", help="maxent, naive-bayes or knn, with parameters.")
    ] = "maxent",
    language: Language = None,
    encoder: Annotated[
        str | None, neural.neural_option("--encoder", "For knn, such as labse.", metavar="NAME")
    ] = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a classifier on labelled texts."""
    import ir_lab as ir
    from ir_lab.language.classifiers.models import classifier_model

    require_writable(output)
    chosen = classifier_model(model)
    examples = ir.LabelledTexts.read(data, encoding=encoding)
    loading = given(device=device, trust_remote_code=trust_remote_code)
    if isinstance(chosen, ir.NearestNeighbours):
        refuse("knn leaves words to its encoder", language=language)
        if encoder is None:
            raise UserError("knn needs an encoder; give one such as --encoder minilm")
        classifier = chosen.fit(examples, encoder=neural.load_encoder(encoder, **loading))
    else:
        refuse(f"{chosen.name} uses no encoder", encoder=encoder, **loading)
        classifier = chosen.fit(examples, analyzer=ir.Analyzer(language, stopwords="none"))
    classifier.save(output)
    note(
        f"Wrote {output}: {chosen!r} with {len(classifier.labels):,} labels, "
        f"from {len(examples):,} texts."
    )


@classify.command(no_args_is_help=True)
def evaluate(
    model: ClassifierFile,
    data: Data,
    keep_seen: Annotated[
        bool, Option("--keep-seen", help="Count texts that it was trained on, too.")
    ] = False,
    format: OutputFormat = "table",
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Print accuracy, and each label's precision, recall and F1."""
    import ir_lab as ir

    test = ir.LabelledTexts.read(data, encoding=encoding)
    classifier = _load(model, moved_encoder, device, trust_remote_code)
    print_table(classifier.evaluate(test, keep_seen=keep_seen), format)


@classify.command(no_args_is_help=True)
def apply(
    model: ClassifierFile,
    text: Annotated[Path, Argument(metavar="TEXT", help="A text on each line.")],
    format: OutputFormat = "table",
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Print each line's likeliest label, and its probability."""
    from ir_lab.core.tables import Table
    from ir_lab.formats.source import read_lines

    lines = {number: line for number, line in read_lines(text, encoding=encoding) if line.strip()}
    classifier = _load(model, moved_encoder, device, trust_remote_code)
    chances = classifier.probabilities(lines.values())
    labels = [classifier.labels[best] for best in chances.argmax(axis=1)]
    rows = list(zip(lines, labels, chances.max(axis=1).tolist(), strict=True))
    print_table(Table(["line", "label", "probability"], rows), format)


@classify.command(no_args_is_help=True)
def filter(
    model: ClassifierFile,
    index: IndexFolder,
    run: RunFile,
    output: Output,
    want: Want = None,
    avoid: Avoid = None,
    threshold: Annotated[float, Option(help="The least probability of being good.")] = 0.5,
    k: Candidates = None,
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Remove documents from a run, such as spam."""
    import ir_lab as ir

    opened = ir.Index.open(index), _load(model, moved_encoder, device, trust_remote_code)
    stage = ir.ClassifierFilter(*opened, want=want, avoid=avoid, threshold=threshold)
    transform_run(stage, run, output, k=k, encoding=encoding)


@classify.command(no_args_is_help=True)
def prior(
    model: ClassifierFile,
    index: IndexFolder,
    run: RunFile,
    output: Output,
    want: Want = None,
    avoid: Avoid = None,
    weight: Annotated[float, Option(help="The factor of the logarithm.")] = 1.0,
    k: Candidates = None,
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Add to each score of a run the log probability that its document is good."""
    import ir_lab as ir

    opened = ir.Index.open(index), _load(model, moved_encoder, device, trust_remote_code)
    stage = ir.ClassifierPrior(*opened, want=want, avoid=avoid, weight=weight)
    transform_run(stage, run, output, k=k, encoding=encoding)


@classify.command(no_args_is_help=True)
def rerank(
    index: IndexFolder,
    run: RunFile,
    output: Output,
    model: Annotated[str, Option(metavar="SPEC", help="maxent or naive-bayes.")] = "maxent",
    docs: Annotated[int, Option(help="Top documents to take as relevant.")] = 10,
    negatives: Annotated[int, Option(help="Last documents to take as not relevant.")] = 100,
    weight: Annotated[float, Option(help="The classifier's share of the new score.")] = 0.5,
    k: Candidates = None,
    feedback_qrels: FeedbackQrels = None,
    residual_qrels: ResidualQrels = None,
    qrels_format: QrelsFormat = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Rerank a run by a classifier trained on each topic's feedback documents."""
    import ir_lab as ir

    require_writable(output, residual_qrels)
    judged = read_feedback_qrels(feedback_qrels, residual_qrels, qrels_format, encoding)
    stage = ir.ClassifierRerank(
        ir.Index.open(index),
        model=model,
        docs=docs,
        negatives=negatives,
        weight=weight,
        qrels=judged,
    )
    topics = transform_run(stage, run, output, k=k, encoding=encoding)
    write_residual(judged, topics, residual_qrels)


def _load(path: Path, moved_to: str | None, device: str | None, trusted: bool) -> "Classifier":
    import ir_lab as ir

    def encoder(name: str, **settings: Any) -> "ir.Encoder":
        return ir.Encoder(moved_to or name, device=device, trust_remote_code=trusted, **settings)

    return ir.Classifier.load(path, encoder=encoder)
