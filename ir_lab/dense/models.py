"""Finding a model by name, pinning its revision, and loading it."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import xxhash

from ir_lab.core.errors import StrPath, UserError, import_extra

SHORT_NAMES = {
    "labse": "sentence-transformers/LaBSE",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual-minilm": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e5-small": "intfloat/e5-small-v2",
    "ms-marco-minilm": "cross-encoder/ms-marco-MiniLM-L6-v2",
}
_CHOICES = f"give a folder, owner/name on the Hugging Face Hub, or one of {', '.join(SHORT_NAMES)}"
_MODEL_SUFFIXES = {".json", ".safetensors", ".bin", ".model", ".txt", ".py", ".jinja"}


def full_name(name: StrPath) -> str:
    """The name on the Hugging Face Hub, or the absolute folder, that `name` stands for.

    >>> full_name("LaBSE"), full_name("all-mpnet-base-v2")
    ('sentence-transformers/LaBSE', 'sentence-transformers/all-mpnet-base-v2')
    """
    if not isinstance(name, str | PathLike):
        raise UserError(f"a {type(name).__name__} does not name a model; {_CHOICES}")
    folder = Path(name).expanduser()
    if isinstance(name, str) and name.lower() in SHORT_NAMES:
        if (folder / "config.json").exists():
            raise UserError(
                f"{name} is both a folder here and a short name; "
                f"write ./{name} or {SHORT_NAMES[name.lower()]}"
            )
        return SHORT_NAMES[name.lower()]
    if folder.is_dir():
        return str(folder.resolve())
    if isinstance(name, str) and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
        return name if "/" in name else f"sentence-transformers/{name}"
    raise UserError(f"there is no model folder {name}; {_CHOICES}")


@dataclass(frozen=True)
class Checkpoint:
    """One state of a model. `revision` is a commit on the Hub, or a checksum of a folder."""

    name: str
    revision: str
    trust_remote_code: bool

    @classmethod
    def find(
        cls, name: StrPath, *, revision: str | None = None, trust_remote_code: bool = False
    ) -> "Checkpoint":
        name = full_name(name)
        if not Path(name).is_dir():
            hub = import_extra("huggingface_hub", extra="neural")
            with _explained(name):
                commit = hub.resolve_revision(name, revision=revision).resolved
            return cls(name, commit, trust_remote_code)
        checksum = _folder_checksum(Path(name))
        if revision not in (None, checksum):
            raise UserError(
                f"the model in {name} has the revision {checksum}, not {revision}; "
                "use the model as it was, or encode the documents again"
            )
        return cls(name, checksum, trust_remote_code)

    def reloading(
        self, kind: type, precision: str, device: str | None, max_tokens: int | None, **more: Any
    ) -> Callable[[], Any]:
        """How another process loads the same model, so that its weights need not be sent."""
        options = {"precision": precision, "device": device, "max_tokens": max_tokens, **more}
        trust = self.trust_remote_code
        return partial(kind, self.name, revision=self.revision, trust_remote_code=trust, **options)

    def is_cross_encoder(self) -> bool:
        if saved_as := self._saved_as():
            return saved_as == "CrossEncoder"
        return "ForSequenceClassification" in self._stated("config.json", "architectures")

    def load(self, kind: str, device: object, max_tokens: int | None) -> Any:
        """In float32, as sentence-transformers' class `kind`."""
        library = import_extra("sentence_transformers", extra="neural")
        # The library would drop the model's own head, and pool whatever is left.
        if (saved_as := self._saved_as()) not in ("", kind):
            raise UserError(f"{self.name} is a {saved_as} model; choose one that is a {kind}")
        with _explained(self.name), _bars_in_terminals_only():
            model = getattr(library, kind)(
                self.name,
                revision=self._commit(),
                device=str(device),
                trust_remote_code=self.trust_remote_code,
                model_kwargs={"dtype": "float32"},
            )
        if not self.trust_remote_code and self._has_own_activation():
            raise _own_code(self.name)
        _require_whole(model, self.name, uses_pooler=kind == "CrossEncoder")
        # With no limit from the tokenizer, the library overrates that of RoBERTa and its kin.
        if (positions := _learnt_positions(model)) and positions < (model.max_seq_length or 0):
            model.max_seq_length = positions
        if max_tokens is not None and max_tokens != model.max_seq_length:
            capacity = positions or _stated_positions(model)
            model.max_seq_length = checked_max_tokens(max_tokens, capacity, self.name)
        return model.eval()

    def _saved_as(self) -> str:
        return self._stated("config_sentence_transformers.json", "model_type")

    def _has_own_activation(self) -> bool:
        """Unless it may run the model's code, the library puts tanh in such a function's place."""
        modules = self._json("modules.json", list)
        folders = [module["path"] for module in modules if module["type"].endswith(".Dense")]
        names = [self._stated(f"{path}/config.json", "activation_function") for path in folders]
        return any(name and not name.startswith("torch.") for name in names)

    def _stated(self, file: str, key: str) -> str:
        return str(self._json(file, dict).get(key) or "")

    def _json(self, file: str, shape: type) -> Any:
        util = import_extra("sentence_transformers.util", extra="neural")
        with _explained(self.name):
            path = util.load_file_path(self.name, file, revision=self._commit())
            return shape(json.loads(Path(path).read_bytes()) if path else ())

    def _commit(self) -> str | None:
        return None if Path(self.name).is_dir() else self.revision


def run_tag(name: str, precision: str) -> str:
    """
    >>> run_tag("sentence-transformers/LaBSE", "bfloat16")
    'LaBSE.bfloat16'
    """
    return "_".join(f"{Path(name).name}.{precision}".split())


def checked_max_tokens(max_tokens: int, capacity: int, name: str) -> int:
    if not (isinstance(max_tokens, Integral) and 8 <= max_tokens <= capacity):
        raise UserError(f"{name} takes from 8 to {capacity} tokens, not {max_tokens!r}")
    return max_tokens


def _learnt_positions(model: Any) -> int | None:
    backbone = getattr(model.transformers_model, "base_model", None)
    table: Any = getattr(getattr(backbone, "embeddings", None), "position_embeddings", None)
    if not hasattr(table, "num_embeddings"):
        return None
    # RoBERTa and its kin count positions from after their padding token.
    return table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)


def _stated_positions(model: Any) -> int:
    config = getattr(model.transformers_model, "config", None)
    return getattr(config, "max_position_embeddings", None) or model.max_seq_length or sys.maxsize


def _require_whole(model: Any, name: str, *, uses_pooler: bool) -> None:
    """transformers makes up what is missing: a vocabulary of no words, or random weights."""
    backbone = model.transformers_model
    tokenizer = backbone and model.tokenizer
    if hasattr(tokenizer, "all_special_ids") and len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"{name} has no vocabulary; save its tokenizer in the same folder")
    # Adapters, and a model's own code, may fill weights without leaving transformers' mark.
    is_stock = type(backbone).__module__.startswith("transformers.")
    if not is_stock or getattr(backbone, "peft_config", None):
        return
    random = [
        key
        for key, weights in backbone.named_parameters()
        if not getattr(weights, "_is_hf_initialized", False)
        and (uses_pooler or "pooler" not in key.split("."))
    ]
    if random:
        raise UserError(
            f"{name} lacks {len(random):,} of the weights of a {type(backbone).__name__}, such as "
            f"{random[0]}, so they would be random; choose a model saved for sentence-transformers"
        )


def _folder_checksum(folder: Path) -> str:
    """Of the files that can change a vector, so not of model cards or training's checkpoints."""
    digest = xxhash.xxh3_128()
    for path in sorted([*folder.glob("*"), *folder.glob("*[0-9]_*/*")]):
        if path.suffix in _MODEL_SUFFIXES and path.is_file():
            digest.update(path.relative_to(folder).as_posix().encode())
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _own_code(name: str) -> UserError:
    return UserError(
        f"{name} comes with code of its own, which is never run unasked; "
        "read it, and if you trust it give --trust-remote-code"
    )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    # A damaged or foreign model can fail in any of several libraries, with any kind of error.
    try:
        yield
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise _own_code(name) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(f"cannot load the model {name} ({cause}); {_CHOICES}") from error


@contextmanager
def _bars_in_terminals_only() -> Iterator[None]:
    from transformers.utils import logging

    hide = logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    if hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hide:
            logging.enable_progress_bar()
