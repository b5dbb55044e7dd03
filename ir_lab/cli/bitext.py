"""`ir-lab bitext`: match, mine and filter translations."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from ir_lab.cli.neural import Device, Precision, TrustRemoteCode, load_encoder
from ir_lab.cli.options import Output, Threads
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.printing import OutputFormat, print_facts
from ir_lab.cli.reading import Encoding
from ir_lab.core.errors import UserError

bitext = Typer(help="Measure how well an encoder matches translations; mine and filter them.")

Source = Annotated[Path, Argument(metavar="SOURCE", help="A sentence a line, or a table of pairs.")]
Target = Annotated[
    Path | None, Argument(metavar="[TARGET]", help="The translation of each line of SOURCE.")
]
EncoderName = Annotated[str, Option(metavar="NAME", help="A model's name or folder.")]
Neighbours = Annotated[int, Option("-k", min=1, help="Neighbours that the margin compares with.")]


@bitext.command(no_args_is_help=True)
def evaluate(
    source: Source,
    target: Target = None,
    encoder: EncoderName = "labse",
    precision: Precision = None,
    device: Device = None,
    threads: Threads = None,
    trust_remote_code: TrustRemoteCode = False,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Print how often a sentence's nearest neighbour is its translation, in both directions."""
    import ir_lab as ir

    pairs = ir.Bitext.read(source, target, encoding=encoding)
    model = _load(encoder, precision, device, threads, trust_remote_code)
    print_facts(asdict(ir.evaluate_bitext(pairs, model)), format)


@bitext.command(no_args_is_help=True)
def mine(
    source: Annotated[Path, Argument(metavar="SOURCE", help="Sentences, with or without ids.")],
    target: Annotated[Path, Argument(metavar="TARGET", help="Sentences in the other language.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to write the pairs.")
    ] = None,
    gold: Annotated[Path | None, Option(help="True pairs of ids, to measure the result.")] = None,
    train: Annotated[
        tuple[Path, Path, Path] | None,
        Option(metavar="SOURCE TARGET GOLD", help="Choose the threshold on this split."),
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The lowest margin to keep.", show_default="1.2")
    ] = None,
    k: Neighbours = 4,
    encoder: EncoderName = "labse",
    precision: Precision = None,
    device: Device = None,
    threads: Threads = None,
    trust_remote_code: TrustRemoteCode = False,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Find the translations hidden in two lists of sentences, by ratio margin."""
    import ir_lab as ir

    if output is None and gold is None:
        raise UserError("give -o to write the pairs, or --gold to measure them")
    require_writable(output)
    texts = ir.MiningSet.read(source, target, gold, encoding=encoding)
    split = ir.MiningSet.read(*train, encoding=encoding) if train else None
    model = _load(encoder, precision, device, threads, trust_remote_code)
    mined = ir.mine_bitext(texts, model, threshold=threshold, train=split, k=k)
    if output:
        mined.pairs.write(output)
    quality = asdict(mined.quality) if mined.quality else {}
    print_facts({"pairs": len(mined.pairs), "threshold": mined.threshold, **quality}, format)


@bitext.command("filter", no_args_is_help=True)
def filter_pairs(
    source: Source,
    output: Output,
    target: Target = None,
    dropped: Annotated[Path | None, Option(help="Write the other pairs here.")] = None,
    score: Annotated[
        Literal["margin", "cosine"], Option(case_sensitive=False, help="How to score a pair.")
    ] = "margin",
    threshold: Annotated[
        float | None,
        Option(help="The lowest score to keep.", show_default="margin 1, cosine 0.6"),
    ] = None,
    share: Annotated[
        float | None,
        Option("--keep", metavar="SHARE", help="Keep the best share instead, such as 0.8."),
    ] = None,
    k: Neighbours = 4,
    encoder: EncoderName = "labse",
    precision: Precision = None,
    device: Device = None,
    threads: Threads = None,
    trust_remote_code: TrustRemoteCode = False,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Score pairs and drop the noisy ones. `ir-lab encoder train` reads the result."""
    import ir_lab as ir

    require_writable(output, dropped)
    pairs = ir.Bitext.read(source, target, encoding=encoding)
    model = _load(encoder, precision, device, threads, trust_remote_code)
    result = ir.filter_bitext(pairs, model, score=score, threshold=threshold, keep=share, k=k)
    result.kept.write(output)
    if dropped:
        result.dropped.write(dropped)
    print_facts(
        {"pairs": len(pairs), "kept": len(result.kept), "dropped": len(result.dropped)}, format
    )


def _load(
    name: str, precision: str | None, device: str | None, threads: int | None, trusted: bool
) -> Any:
    options = {"precision": precision, "device": device, "threads": threads}
    return load_encoder(name, trust_remote_code=trusted, **options)
