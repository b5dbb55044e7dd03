import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ir_lab.cli import neural
from ir_lab.cli.options import Cluster, Output, Overwrite, Sources, Threads, given, refuse
from ir_lab.cli.printing import print_table
from ir_lab.cli.reading import Encoding, Fields, IdField
from ir_lab.core.errors import UserError, note

_OWN = "Your own vectors, with a .npy file as SOURCE"


def encode(
    sources: Sources,
    output: Output,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="minilm, e5-small, multilingual-minilm, labse, any sentence-transformers model, "
            "or a folder.",
        ),
    ] = None,
    passages: neural.Passages = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    cluster: Cluster = None,
    device: neural.Device = None,
    precision: neural.Precision = None,
    revision: neural.Revision = None,
    max_tokens: neural.MaxTokens = None,
    query_prefix: neural.QueryPrefix = None,
    document_prefix: neural.DocumentPrefix = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    ids: Annotated[
        Path | None,
        Option(metavar="FILE", help="Each row's id, one to a line.", rich_help_panel=_OWN),
    ] = None,
    similarity: Annotated[
        str | None,
        Option(help="dot or cosine.", show_default="the encoder's, or dot", rich_help_panel=_OWN),
    ] = None,
    fields: Fields = None,
    id_field: IdField = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Build a dense index of a collection. If it is interrupted, the same command resumes it."""
    started = time.perf_counter()
    from ir_lab.dense.index import VectorIndex

    options = given(
        device=device,
        precision=precision,
        revision=revision,
        max_tokens=max_tokens,
        query_prefix=query_prefix,
        document_prefix=document_prefix,
        trust_remote_code=trust_remote_code,
    )
    load = partial(neural.load_encoder, encoder, threads=threads, **options) if encoder else None
    shared: dict[str, Any] = {"overwrite": overwrite, "encoding": encoding}
    if ids or any(source.lower().endswith(".npy") for source in sources):
        if not ids or len(sources) > 1:
            raise UserError("give one .npy file of vectors, and the rows' ids with --ids FILE")
        refuse("these vectors are made already", fields=fields, id_field=id_field)
        neural.refuse_passages("these vectors are made already", passages)
        if not load:
            refuse("no --encoder is named", **options)
        built = VectorIndex.from_vectors(
            sources[0], ids, output, encoder=load, similarity=similarity, **shared
        )
    elif load:
        refuse("an encoder has its own similarity", similarity=similarity)
        shared |= {"fields": fields, "id_field": id_field}
        built = VectorIndex.build(sources, output, load, passages=passages, **shared)
    else:
        raise UserError("name a model, such as --encoder minilm (English) or --encoder labse")
    print_table(built.summary())
    if built.n_truncated and passages is None:
        note(f"{built.n_truncated:,} documents lost their end; --passages would keep it.")
    note(f"Wrote {output} in {time.perf_counter() - started:.1f} s.")
