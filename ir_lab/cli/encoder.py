"""`ir-lab encoder`: pre-train and train a dual encoder."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ir_lab.cli.neural import Device, MaxTokens, Precision, TrustRemoteCode
from ir_lab.cli.options import Seed, refuse
from ir_lab.cli.reading import Encoding, Fields, IdField, QrelsFormat, TopicField, TopicNumbering
from ir_lab.core.errors import UserError
from ir_lab.dense.training.settings import AdditiveMargin, Head, Resources, Schedule

encoder = Typer(help="Train a LaBSE-style dual encoder, from a checkpoint or from scratch.")


def _option(panel: str, description: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=description, rich_help_panel=panel, **more)


_SCHEDULE, _RESOURCES, _JUDGED, _LOSS = "Schedule", "Resources", "Topics with qrels", "Loss"
Bitexts = Annotated[
    list[Path] | None,
    Argument(
        metavar="FILE",
        help="Translations: line-aligned files as SOURCE TARGET, or *.tsv tables of pairs.",
    ),
]
ModelFolder = Annotated[Path, Option("--output", "-o", help="The new model's folder.")]
Start = Annotated[
    str,
    Option(
        metavar="MODEL",
        help="A model's name or folder, or scratch, as in 'scratch(layers=2, width=256)'.",
    ),
]
Epochs = Annotated[
    float | None, _option(_SCHEDULE, "Passes over the examples.", show_default="1; scratch 10")
]
BatchSize = Annotated[int, _option(_SCHEDULE, "Examples in a step, over all processes.")]
LearningRate = Annotated[
    float | None, _option(_SCHEDULE, "The peak rate.", show_default="2e-5; scratch 1e-3")
]
Warmup = Annotated[float, _option(_SCHEDULE, "The share of steps in which the rate rises.")]
WeightDecay = Annotated[float, _option(_SCHEDULE, "AdamW's weight decay.")]
CheckpointEvery = Annotated[int, _option(_RESOURCES, "Steps from one checkpoint to the next.")]


@encoder.command(no_args_is_help=True)
def train(
    output: ModelFolder,
    start: Start,
    files: Bitexts = None,
    topics: Annotated[str | None, _option(_JUDGED, "A topics file, or irds:NAME.")] = None,
    qrels: Annotated[str | None, _option(_JUDGED, "A qrels file, or irds:NAME.")] = None,
    documents: Annotated[
        list[str] | None, _option(_JUDGED, "The collection; repeat it for several sources.")
    ] = None,
    rel: Annotated[int, _option(_JUDGED, "The lowest grade that is relevant.")] = 1,
    run: Annotated[Path | None, _option(_JUDGED, "Draw hard negatives from this run.")] = None,
    depth: Annotated[
        int, _option(_JUDGED, "Draw from this many results.", "--depth", "-k", min=1)
    ] = 30,
    miner: Annotated[
        str | None, _option(_LOSS, "Find hard negatives among the targets with this encoder.")
    ] = None,
    hard_negatives: Annotated[
        int | None, _option(_LOSS, "For each pair, from --run or --miner.", min=1, show_default="1")
    ] = None,
    margin: Annotated[float, _option(_LOSS, "Taken from a true pair's cosine.")] = 0.3,
    scale: Annotated[float, _option(_LOSS, "What cosines are multiplied by.")] = 100,
    head: Annotated[
        Head | None, Option(help="Replace the pooling.", show_default="the model's own, or mean")
    ] = None,
    max_tokens: MaxTokens = None,
    epochs: Epochs = None,
    batch_size: BatchSize = Schedule.batch_size,
    learning_rate: LearningRate = None,
    warmup: Warmup = Schedule.warmup,
    weight_decay: WeightDecay = Schedule.weight_decay,
    seed: Seed = 0,
    activations: Annotated[
        float | None,
        _option(
            _RESOURCES,
            "Gigabytes for activations. A larger batch uses gradient caching.",
            show_default="2, or a third of a GPU",
        ),
    ] = None,
    checkpoint_every: CheckpointEvery = Resources.checkpoint_every,
    precision: Precision = None,
    device: Device = None,
    trust_remote_code: TrustRemoteCode = False,
    fields: Fields = None,
    id_field: IdField = None,
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    qrels_format: QrelsFormat = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Train on translations, or on topics with qrels. Repeat the command to resume it."""
    import ir_lab as ir
    from ir_lab.dense.training.api import find_start
    from ir_lab.dense.training.workspace import require_unused

    loss = AdditiveMargin(margin, scale)
    schedule = Schedule(epochs, batch_size, learning_rate, warmup, weight_decay, seed)
    resources = Resources(device, precision, activations, checkpoint_every)
    if hard_negatives and not (run or miner):
        raise UserError("hard negatives come from --run or --miner; give one of them")
    require_unused(output)
    found = find_start(start, trust_remote_code=trust_remote_code)
    if files:
        refuse(
            "files of translations were given",
            topics=topics,
            qrels=qrels,
            documents=documents,
            run=run,
            fields=fields,
            id_field=id_field,
            topic_field=topic_field,
            topic_numbering=topic_numbering,
            qrels_format=qrels_format,
        )
        pairs = ir.TrainingPairs.from_bitext(*_read_bitexts(files, encoding))
    elif topics and qrels and documents:
        pairs = ir.TrainingPairs.from_qrels(
            ir.Topics.read(topics, field=topic_field, numbering=topic_numbering, encoding=encoding),
            ir.Qrels.read(qrels, format=qrels_format, encoding=encoding),
            documents,
            run=ir.Run.read(run, encoding=encoding) if run else None,
            hard_negatives=hard_negatives if run else None,
            depth=depth,
            rel=rel,
            seed=seed,
            fields=fields,
            id_field=id_field,
            encoding=encoding,
        )
    else:
        raise UserError("give either files of translations, or --topics, --qrels and --documents")
    if miner:
        pairs = pairs.with_hard_negatives(
            ir.Encoder(miner, device=device, trust_remote_code=trust_remote_code),
            hard_negatives or 1,
        )
    ir.train_encoder(
        pairs,
        output,
        start=found,
        loss=loss,
        schedule=schedule,
        resources=resources,
        head=head,
        max_tokens=max_tokens,
    )


@encoder.command(no_args_is_help=True)
def pretrain(
    output: ModelFolder,
    start: Start,
    files: Bitexts = None,
    text: Annotated[
        list[Path] | None, Option(help="Untranslated sentences, one a line; repeat it for more.")
    ] = None,
    mlm: Annotated[bool, Option(help="Mask tokens in single sentences.")] = True,
    tlm: Annotated[bool, Option(help="Mask tokens in pairs of translations.")] = True,
    mask: Annotated[float, Option(help="The share of tokens to mask.")] = 0.15,
    max_tokens: MaxTokens = None,
    epochs: Epochs = None,
    batch_size: BatchSize = Schedule.batch_size,
    learning_rate: LearningRate = None,
    warmup: Warmup = Schedule.warmup,
    weight_decay: WeightDecay = Schedule.weight_decay,
    seed: Seed = 0,
    checkpoint_every: CheckpointEvery = Resources.checkpoint_every,
    precision: Precision = None,
    device: Device = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Learn to restore masked tokens (MLM and TLM). `train --start` takes the result."""
    import ir_lab as ir
    from ir_lab.formats.bitext import read_sentences

    if not files and not text:
        raise UserError("give files of translations, or --text, or both")
    ir.pretrain_encoder(
        _read_bitexts(files or [], encoding),
        output,
        start=start,
        texts=[s for path in text or [] for s in read_sentences(path, encoding=encoding)["text"]],
        mlm=mlm,
        tlm=tlm,
        mask=mask,
        schedule=Schedule(epochs, batch_size, learning_rate, warmup, weight_decay, seed),
        resources=Resources(device, precision, checkpoint_every=checkpoint_every),
        max_tokens=max_tokens,
    )


def _read_bitexts(files: list[Path], encoding: str) -> list[Any]:
    """A .tsv or .csv is a table, as is a file that stands alone. The others go two by two."""
    from ir_lab.dense.bitext import Bitext

    def is_table(path: Path) -> bool:
        return len(files) == 1 or bool({".tsv", ".csv"} & {s.lower() for s in path.suffixes})

    aligned = [path for path in files if not is_table(path)]
    if len(aligned) % 2:
        raise UserError(
            f"{aligned[-1]} has no partner; give each SOURCE its TARGET, and name tables *.tsv"
        )
    groups: list[tuple[Path, Path | None]] = [*zip(aligned[::2], aligned[1::2], strict=True)]
    groups += [(path, None) for path in files if is_table(path)]
    return [Bitext.read(source, target, encoding=encoding) for source, target in groups]
