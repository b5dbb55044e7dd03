"""Training and pre-training, from the examples to a model's folder."""

from collections.abc import Iterable, Sequence
from typing import Any, get_args

import polars as pl
import xxhash

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError, import_extra
from ir_lab.core.spec import build_spec
from ir_lab.dense.bitext import Bitext
from ir_lab.dense.models import Checkpoint
from ir_lab.dense.training.pairs import TrainingPairs
from ir_lab.dense.training.settings import (
    AdditiveMargin,
    Head,
    Resources,
    Schedule,
    Scratch,
    Training,
)

Start = StrPath | Scratch | Checkpoint


def train_encoder(
    pairs: TrainingPairs | Bitext,
    output: StrPath,
    *,
    start: Start,
    loss: AdditiveMargin | None = None,
    schedule: Schedule | None = None,
    resources: Resources | None = None,
    head: Head | None = None,
    max_tokens: int | None = None,
) -> Training:
    """Train one encoder for both sides of `pairs`, and save it in the new folder `output`.

    `start` is a model's name or folder, or a `Scratch`. It keeps its own pooling (the mean, for a
    bare transformer) unless `head` replaces that. After an interruption the same call resumes.
    """
    require_kind(TrainingPairs, Bitext, pairs=pairs)
    require_kind(AdditiveMargin, loss=loss or AdditiveMargin())
    _import_libraries()
    from ir_lab.dense.training.dual import DualEncoder, dual_encoder_model
    from ir_lab.dense.training.trainer import process

    if head not in (None, *get_args(Head)):
        raise UserError.unknown("head", head, get_args(Head))
    if isinstance(pairs, Bitext):
        pairs = TrainingPairs.from_bitext(pairs)
    loss, found = loss or AdditiveMargin(), find_start(start)
    job = {
        **_job(found, pairs.texts, pairs.rows.tobytes(), bytes(pairs.asymmetric)),
        "loss": repr(loss),
        "head": head,
        "max_tokens": max_tokens,
    }
    with process(output, job, schedule or Schedule(), resources or Resources()) as this:
        resumed = this.resumed(found)
        model = dual_encoder_model(resumed or found, pairs, None if resumed else head, max_tokens)
        objective = DualEncoder(model, pairs, loss, this.device, this.resources.activations)
        return this.fit(objective, model.transformers_model.config)


def pretrain_encoder(
    bitexts: Bitext | Sequence[Bitext],
    output: StrPath,
    *,
    start: Start,
    texts: Iterable[str] = (),
    mlm: bool = True,
    tlm: bool = True,
    mask: float = 0.15,
    schedule: Schedule | None = None,
    resources: Resources | None = None,
    max_tokens: int | None = None,
) -> Training:
    """Teach a transformer to restore a share `mask` of tokens, as a start for `train_encoder`.

    `mlm` takes each distinct sentence of `bitexts` and `texts` alone; `tlm` takes each pair joined.
    """
    _import_libraries()
    from ir_lab.dense.training.masked import MaskedLanguageModel, examples_of, masked_model
    from ir_lab.dense.training.trainer import process

    if not 0 < mask < 1:
        raise UserError(f"the share to mask must be between 0 and 1, not {mask}")
    bitexts = bitexts if isinstance(bitexts, list | tuple) else [bitexts]  # type: ignore[list-item]
    for bitext in bitexts:
        require_kind(Bitext, bitext=bitext)
    sentences, examples = examples_of(bitexts, texts, mlm=mlm, tlm=tlm)
    found = find_start(start)
    joined = examples.select(pl.concat_str(pl.all(), separator="\t", ignore_nulls=True)).to_series()
    job = {**_job(found, joined), "mlm": mlm, "tlm": tlm, "mask": mask, "max_tokens": max_tokens}
    with process(output, job, schedule or Schedule(), resources or Resources()) as this:
        model, tokenizer = masked_model(this.resumed(found) or found, sentences, max_tokens)
        return this.fit(MaskedLanguageModel(model, tokenizer, examples, mask), model.config)


def find_start(start: Start, *, trust_remote_code: bool = False) -> Checkpoint | Scratch:
    """
    >>> find_start("scratch(layers=1)").layers
    1
    """
    if isinstance(start, Checkpoint | Scratch):
        return start
    if isinstance(start, str) and start.partition("(")[0].strip().lower() == Scratch.name:
        return build_spec(start, [Scratch], kind="model")
    return Checkpoint.find(start, trust_remote_code=trust_remote_code)


def _import_libraries() -> None:
    for library in ("sentence_transformers", "accelerate"):
        import_extra(library, extra="neural")


def _job(start: Checkpoint | Scratch, texts: pl.Series, *more: bytes) -> dict[str, Any]:
    digest = xxhash.xxh3_128(b"".join(more))
    for text in texts:
        digest.update(text.encode() + b"\0")
    name = repr(start) if isinstance(start, Scratch) else f"{start.name}@{start.revision}"
    return {"start": name, "examples": digest.hexdigest()}
