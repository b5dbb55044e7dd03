"""Networks that reach a word by binary decisions down a tree, in place of a softmax."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from ir_lab.core.model_file import Arrays
from ir_lab.core.progress import progress
from ir_lab.language.lm import trees
from ir_lab.language.lm.architecture import Lesson
from ir_lab.language.lm.network import (
    Network,
    Weights,
    as_weights,
    embed,
    load_torch,
    random_weights,
    rows_of,
)
from ir_lab.language.lm.trees import Codes, Tree

if TYPE_CHECKING:
    from torch import Tensor

_TOKENS_AT_ONCE = 1 << 13


@dataclass(frozen=True)
class TreeNetwork(Network):
    """A code's probability is the product of its decisions; a word's is the sum over its `codes`.

    For a learned tree, the model is trained on a random one, each word is described by the mean
    of what its contexts predicted, and the model is trained again on the tree of those.
    """

    tables = ("embeddings", "node_vectors", "node_biases")
    batch: int = 2048
    tree: Literal["random", "huffman", "learned"] = "learned"
    codes: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.tree in ("random", "huffman", "learned"), "no such tree")
        self.require(1 <= self.codes <= 64, "codes must be from 1 to 64")
        self.require(
            self.codes == 1 or self.tree != "huffman", "Huffman's tree has one code a word"
        )

    @property
    @abstractmethod
    def node_width(self) -> int: ...

    @abstractmethod
    def predicted(self, weights: Weights, inputs: "Tensor") -> "Tensor":
        """[n, node_width]: what the decisions know of each context."""

    @abstractmethod
    def leaning(
        self, weights: Weights, predicted: "Tensor", vectors: "Tensor", nodes: "Tensor"
    ) -> "Tensor":
        """The log odds, less the bias, from `predicted[i]` at the node `vectors[nodes[i]]`."""

    def learn(self, lesson: Lesson) -> Arrays:
        rng = np.random.default_rng(lesson.seed)

        def trained(*copies: Tree) -> Arrays:
            codes = Codes.of(trees.joined(copies))
            biases = codes.log_odds(lesson.counts).astype(np.float32)[:, None]
            vectors = random_weights(rng, len(biases), self.node_width, scale=0.05)
            nodes = {"node_vectors": vectors, "node_biases": biases, **codes._asdict()}
            return self.train(self.initial(lesson, rng) | nodes, lesson, rng)

        if self.tree == "huffman":
            return trained(trees.huffman_tree(lesson.counts))
        if self.tree == "random":
            return trained(*(trees.random_tree(lesson.size, rng) for _ in range(self.codes)))
        first = trained(trees.random_tree(lesson.size, rng))
        with progress("Learning the tree"):
            features = self._mean_predictions(first, lesson)
            learned = [trees.learned_tree(features, rng) for _ in range(self.codes)]
        del first  # as large as the model to come
        return trained(*learned)

    def forward(self, weights: Weights, inputs: "Tensor", words: "Tensor") -> "Tensor":
        torch = load_torch()
        codes = Codes(*(weights[name].numpy() for name in Codes._fields))
        rows, lengths, steps = codes.paths(words.numpy())
        step_codes = torch.from_numpy(np.repeat(np.arange(len(rows)), lengths))
        rows, nodes = torch.from_numpy(rows), torch.from_numpy(codes.nodes[steps]).long()
        # Most decisions are at the few nodes near the root, whose rows are thus updated once.
        used, nodes = nodes.unique(return_inverse=True)
        predicted = self.predicted(weights, inputs).index_select(0, rows[step_codes])
        vectors = rows_of(weights["node_vectors"], used)
        biases = rows_of(weights["node_biases"], used)[:, 0].index_select(0, nodes)
        log_odds = self.leaning(weights, predicted, vectors, nodes) + biases
        decisions = torch.nn.functional.logsigmoid(log_odds * torch.from_numpy(codes.signs[steps]))
        by_code = decisions.new_zeros(len(rows)).index_add(0, step_codes, decisions)
        return by_code.view(len(words), -1).logsumexp(dim=1)

    def log_distribution(self, arrays: Arrays, context: np.ndarray, size: int) -> np.ndarray:
        """Each node decides once, for all the words below it."""
        torch, weights = load_torch(), as_weights(arrays)
        codes, vectors = Codes(*(arrays[name] for name in Codes._fields)), weights["node_vectors"]
        predicted = self.predicted(weights, embed(weights, context[None])).expand_as(vectors)
        leaning = self.leaning(weights, predicted, vectors, torch.arange(len(vectors)))
        log_odds = (leaning + weights["node_biases"][:, 0]).double().numpy()
        first = -np.logaddexp(0, -log_odds)
        decisions = np.where(codes.signs > 0, first[codes.nodes], (first - log_odds)[codes.nodes])
        by_code = np.add.reduceat(decisions, codes.code_offsets[:-1])
        return np.logaddexp.reduceat(by_code, codes.word_offsets[:-1])

    def _mean_predictions(self, arrays: Arrays, lesson: Lesson) -> np.ndarray:
        torch, weights, stream = load_torch(), as_weights(arrays), lesson.stream
        sums = torch.zeros(lesson.size, self.node_width, dtype=torch.float64)
        for start in range(0, len(stream), _TOKENS_AT_ONCE):
            places = np.arange(start, min(start + _TOKENS_AT_ONCE, len(stream)))
            inputs = embed(weights, stream.contexts(places, self.order - 1))
            words = torch.from_numpy(stream.tokens[places])
            sums.index_add_(0, words, self.predicted(weights, inputs).double())
        # Each word counts one use more than it has, which is taken to be an average one.
        return ((sums + sums.sum(0) / len(stream)).numpy() / lesson.counts[:, None]).astype(
            np.float32
        )
