"""`ir-lab lm`: train, mix and evaluate language models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ir_lab.cli.language import TOKENS_HELP, ModelFile, Texts
from ir_lab.cli.options import Language, Output, Seed, Threads
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.printing import OutputFormat, print_facts
from ir_lab.cli.reading import Encoding, Fields, IdField
from ir_lab.core.errors import note

if TYPE_CHECKING:
    from ir_lab.language.corpus import Text

lm = Typer(help="Train n-gram and neural language models, mix them, and measure perplexity.")


@lm.command(no_args_is_help=True)
def train(
    text: Texts,
    output: Output,
    model: Annotated[
        str,
        Option(
            metavar="SPEC",
            help="kneser-ney, feed-forward, energy, hierarchical or hlbl, with any parameters as "
            "in 'hlbl(order=6, tree=huffman)'.",
        ),
    ] = "kneser-ney",
    validation: Annotated[
        Path | None, Option(metavar="TEXT", help="Keep the epoch that does best on this text.")
    ] = None,
    tokens: Annotated[
        str | None,
        Option(metavar="KIND", help=TOKENS_HELP, show_default="spaces; words for documents"),
    ] = None,
    language: Language = None,
    min_count: Annotated[int, Option(min=1, help="Rarer words become <unk>.")] = 1,
    max_words: Annotated[
        int | None, Option(min=1, help="Keep only so many words.", show_default="all")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    fields: Fields = None,
    id_field: IdField = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a language model."""
    import ir_lab as ir
    from ir_lab.language.lm.architectures import architecture

    require_writable(output)
    trained = architecture(model).fit(
        ir.read_text(
            text,
            tokens=tokens,
            language=language,
            fields=fields,
            id_field=id_field,
            encoding=encoding,
        ),
        validation=_held_out(validation, fields, id_field, encoding),
        min_count=min_count,
        max_words=max_words,
        seed=seed,
        threads=threads,
    )
    trained.save(output)
    note(f"Wrote {output}: {trained.parts[0].architecture!r}, {len(trained.vocabulary):,} words.")


@lm.command(no_args_is_help=True)
def evaluate(
    model: ModelFile,
    text: Texts,
    format: OutputFormat = "table",
    fields: Fields = None,
    id_field: IdField = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print a model's perplexity on some text."""
    import ir_lab as ir

    result = ir.LanguageModel.load(model).evaluate(
        ir.read_text(text, fields=fields, id_field=id_field, encoding=encoding)
    )
    if result.unknown:
        note(
            f"{result.unknown:,} words are unknown to the model and were scored as <unk>; "
            "compare this only with models of the same vocabulary."
        )
    print_facts(result._asdict(), format)


@lm.command(no_args_is_help=True)
def mix(
    first: Annotated[Path, Argument(metavar="MODEL")],
    second: Annotated[Path, Argument(metavar="OTHER", help="A model of the same vocabulary.")],
    output: Output,
    weight: Annotated[float | None, Option(help="MODEL's share.", show_default="0.5")] = None,
    validation: Annotated[
        Path | None, Option(metavar="TEXT", help="Choose the weight on this text.")
    ] = None,
    fields: Fields = None,
    id_field: IdField = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Interpolate two models."""
    import ir_lab as ir

    one, other = map(ir.LanguageModel.load, (first, second))
    held_out = _held_out(validation, fields, id_field, encoding)
    mixture = one.interpolate(other, weight=weight, validation=held_out)
    mixture.save(output)
    shares = " + ".join(f"{part.weight:.3f} {part.architecture.name}" for part in mixture.parts)
    note(f"Wrote {output}: {shares}.")


def _held_out(
    path: Path | None, fields: str | None, id_field: str | None, encoding: str
) -> "Text | None":
    """`fields` applies to documents. Plain text, such as queries, is read whole."""
    import ir_lab as ir

    if path is None:
        return None
    text = ir.read_text(path, id_field=id_field, encoding=encoding)
    is_plain = text.tokens is None
    return (
        text
        if is_plain or not fields
        else ir.read_text(path, fields=fields, id_field=id_field, encoding=encoding)
    )
