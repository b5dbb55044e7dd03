"""A trained tagger, and its file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from ir_lab.core.arguments import listed_texts, require_kind
from ir_lab.core.errors import StrPath, UserError, note, some_of
from ir_lab.core.model_file import load_model, save_model
from ir_lab.core.progress import progress
from ir_lab.core.ragged import pieces
from ir_lab.formats.sentences import TOKEN, Sentences
from ir_lab.language.agreement import Agreement
from ir_lab.language.taggers.features import Features
from ir_lab.language.taggers.spans import Span, span_agreement, tag_parts, token_spans
from ir_lab.language.taggers.viterbi import viterbi

KIND = "tagger"
VERSION = 1
_TOKENS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Tagger:
    """A linear chain: a path scores the `weights` of its tokens' features, plus `transitions`.

    `weights` is [n_features, n_tags], and `transitions` is as `viterbi` takes it. The tagger
    reads `n_columns` input columns. `tag_column` is the one chosen in its training file.
    """

    model: str
    tags: tuple[str, ...]
    features: Features
    weights: np.ndarray
    transitions: np.ndarray
    n_columns: int
    tag_column: str | None

    @property
    def span_types(self) -> list[str]:
        return sorted({kind for p, kind in zip(*tag_parts(self.tags), strict=True) if p != "O"})

    def predict(self, sentences: Sentences) -> pl.Series:
        """A tag for each token."""
        require_kind(Sentences, sentences=sentences)
        if len(sentences.columns) < self.n_columns:
            raise UserError(
                f"this tagger reads {self.n_columns} input columns, and the sentences have "
                f"{len(sentences.columns)}; supply them all, or train it with --words-only"
            )
        path = np.empty(sentences.n_tokens, np.int32)
        with progress("Tagging", sentences.n_tokens) as advance:
            for piece in pieces(sentences.offsets, _TOKENS_AT_ONCE):
                offsets = sentences.offsets[piece.start : piece.stop + 1]
                tokens = slice(int(offsets[0]), int(offsets[-1]))
                columns = tuple(column[tokens] for column in sentences.columns[: self.n_columns])
                part = Sentences(columns, offsets - offsets[0])
                emissions = self.features.matrix(part) @ self.weights
                path[tokens] = viterbi(emissions, self.transitions, part.offsets)
                advance(part.n_tokens)
        return pl.Series("tag", self.tags).gather(path)

    def tag(self, texts: Iterable[str]) -> list[list[tuple[str, str]]]:
        """Each text's words with their tags."""
        sentences = Sentences.from_texts(texts)
        tags = sentences.by_sentence(self.predict(sentences))
        return [list(zip(*pair, strict=True)) for pair in zip(sentences.words(), tags, strict=True)]

    def spans(self, texts: Iterable[str]) -> list[list[Span]]:
        """Each text's spans, with their places in it."""
        texts = listed_texts(texts)
        sentences = Sentences.from_texts(texts)
        tokens = [(i, word.span()) for i, text in enumerate(texts) for word in TOKEN.finditer(text)]
        found: list[list[Span]] = [[] for _ in texts]
        for kind, first, stop in token_spans(self.predict(sentences), sentences.offsets).rows():
            (i, (start, _)), (_, (_, end)) = tokens[first], tokens[stop - 1]
            found[i].append(Span(kind, texts[i][start:end], start, end))
        return found

    def evaluate(self, sentences: Sentences, predicted: pl.Series | None = None) -> Agreement:
        """Span F1 and token accuracy. Pass `predicted` if you have it already."""
        require_kind(Sentences, sentences=sentences)
        if sentences.tags is None or not sentences.n_tokens:
            raise UserError("these sentences have no tags to compare with")
        is_new = ~sentences.tags.is_in(self.tags)
        if is_new.any():
            new = some_of(sentences.tags.filter(is_new).unique().sort().to_list())
            if is_new.all():
                raise UserError(
                    f"the tagger knows none of these tags ({new}), only {some_of(self.tags)}; "
                    "check --tag-column"
                )
            note(f"{is_new.sum():,} tokens have tags that were not seen in training: {new}")
        predicted = self.predict(sentences) if predicted is None else predicted
        if not (isinstance(predicted, pl.Series) and len(predicted) == sentences.n_tokens):
            raise UserError("`predicted` must be what `predict` gave for these sentences")
        return span_agreement(sentences.tags, predicted, sentences.offsets)

    def save(self, path: StrPath) -> None:
        facts = {
            "model": self.model,
            "tags": self.tags,
            "n_columns": self.n_columns,
            "tag_column": self.tag_column,
            "templates": self.features.templates,
            "values": [values.to_list() for values in self.features.values],
        }
        weights = sparse.csr_array(self.weights)  # most are 0
        arrays = {"weights": weights.data, "tags": weights.indices, "offsets": weights.indptr}
        arrays["transitions"] = self.transitions
        save_model(path, facts, arrays, kind=KIND, version=VERSION)

    @classmethod
    def load(cls, path: StrPath) -> "Tagger":
        facts, arrays = load_model(path, kind=KIND, version=VERSION, writer="ir-lab tag train")
        values = [pl.Series(own, dtype=pl.String) for own in facts["values"]]
        features, tags = Features(facts["templates"], values), tuple(facts["tags"])
        entries = arrays["weights"], arrays["tags"], arrays["offsets"]
        weights = sparse.csr_array(entries, shape=(len(features), len(tags))).toarray()
        reading = facts["n_columns"], facts["tag_column"]
        return cls(facts["model"], tags, features, weights, arrays["transitions"], *reading)

    def __repr__(self) -> str:
        return f"<Tagger {self.model}: {len(self.tags):,} tags, {len(self.features):,} features>"
