"""What the tagging models share: from tagged sentences to a `Tagger`."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, some_of
from ir_lab.core.spec import Spec
from ir_lab.formats.sentences import Sentences
from ir_lab.language.taggers.features import Features, window_templates
from ir_lab.language.taggers.tagger import Tagger

MAX_TAGS = 500
MAX_WEIGHTS = 1 << 29  # features times tags, at 4 bytes each


class Examples(NamedTuple):
    """Token i has the features `numbers[i]`, one for each template, and the tag `targets[i]`."""

    features: Features
    numbers: np.ndarray
    targets: np.ndarray
    offsets: np.ndarray
    n_tags: int

    def counts(self) -> np.ndarray:
        """[n_features, n_tags]: how often each feature comes with each tag."""
        pairs = self.numbers.ravel(), np.repeat(self.targets, self.numbers.shape[1])
        ones = np.ones(self.numbers.size, np.float32)
        return sparse.coo_array((ones, pairs), shape=(len(self.features), self.n_tags)).toarray()

    def no_transitions(self) -> np.ndarray:
        return np.zeros((self.n_tags + 1, self.n_tags + 1))


class TaggingModel(Spec):
    """Subclass it as a frozen dataclass with a method `learn`."""

    def templates(self, n_columns: int) -> list[str]:
        return window_templates(n_columns)

    def learn(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """The `weights` and `transitions` of a `Tagger`."""
        raise NotImplementedError

    def fit(self, sentences: Sentences) -> Tagger:
        require_kind(Sentences, sentences=sentences)
        if sentences.tags is None or not sentences.n_tokens:
            raise UserError("a tagger needs tagged sentences to learn from")
        tags = _tag_set(sentences.tags)
        features = Features.seen_in(sentences, self.templates(len(sentences.columns)))
        if len(features) * len(tags) > MAX_WEIGHTS:
            raise UserError(
                f"{len(features):,} features times {len(tags)} tags pass the limit of "
                f"{MAX_WEIGHTS:,} weights; train on fewer sentences or columns"
            )
        targets = sentences.tags.cast(pl.Enum(tags)).to_physical().to_numpy().astype(np.int64)
        offsets = np.unique(sentences.offsets)  # without empty sentences
        weights, transitions = self.learn(
            Examples(features, features.numbers(sentences), targets, offsets, len(tags))
        )
        used = np.count_nonzero(weights, axis=1) > 0
        chain = features.filter(used), weights[used].astype(np.float32), transitions
        return Tagger(repr(self), tuple(tags), *chain, len(sentences.columns), sentences.tag_column)


def _tag_set(tags: pl.Series) -> list[str]:
    distinct = tags.unique().sort().to_list()
    if len(distinct) == 1:
        raise UserError(
            f"every word has the tag {distinct[0]!r}, so there is nothing to tell apart; "
            "train on two tags or more, and check --tag-column"
        )
    if len(distinct) > MAX_TAGS:
        raise UserError(
            f"found {len(distinct):,} different tags ({some_of(distinct)}), and the limit is "
            f"{MAX_TAGS}; put the words first and the tags last, or give --tag-column"
        )
    return distinct
