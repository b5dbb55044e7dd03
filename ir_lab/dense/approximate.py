"""Approximate search through Faiss. Its structure is built once, and kept with the index.

It lies in a subfolder that the manifest does not list, so a search never changes the index itself.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.core.atomic import writable_folder
from ir_lab.core.checksums import digest
from ir_lab.core.errors import UserError, import_extra, note
from ir_lab.core.jit import kernel
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.ragged import owners
from ir_lab.core.spec import Spec, build_spec
from ir_lab.core.topk import make_key
from ir_lab.dense.index import VectorIndex

_ROWS_AT_A_TIME = 1 << 15


@dataclass(frozen=True)
class IVF(Spec):
    """Cluster the vectors into `lists`, by default sqrt(n), and search the `probes` nearest."""

    lists: int | None = None
    probes: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.lists is None or self.lists >= 1, "lists must be 1 or more")
        self.require(self.probes >= 1, "probes must be 1 or more")
        self.require(0 <= self.seed < 2**31, "seed must be from 0 to 2147483647")

    def structure(self, n_vectors: int) -> str:
        lists = self.lists or math.isqrt(n_vectors)
        self.require(lists <= n_vectors, f"the index has only {n_vectors:,} vectors")
        return f"IVF{lists},Flat"

    def train(self, structure: Any, vectors: np.ndarray) -> None:
        structure.cp.seed, structure.cp.min_points_per_centroid = self.seed, 1
        structure.train(vectors)

    def tune(self, structure: Any, depth: int) -> None:
        structure.nprobe = min(self.probes, structure.nlist)


@dataclass(frozen=True)
class HNSW(Spec):
    """A graph with `m` links from each vector, walked with at least `ef` candidates."""

    m: int = 32
    ef: int = 128

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(2 <= self.m <= 1024, "m must be from 2 to 1024")
        self.require(self.ef >= 1, "ef must be 1 or more")

    def structure(self, n_vectors: int) -> str:
        return f"HNSW{self.m},Flat"

    def train(self, structure: Any, vectors: np.ndarray) -> None:
        pass

    def tune(self, structure: Any, depth: int) -> None:
        structure.hnsw.efSearch = min(max(self.ef, depth), structure.ntotal)


Method = IVF | HNSW


def method_from_spec(spec: str) -> Method:
    return build_spec(spec, [IVF, HNSW], kind="approximate search")


class ApproximateSearcher:
    def __init__(self, index: VectorIndex, method: Method, threads: int) -> None:
        self._faiss = import_extra("faiss", extra="neural")
        self._index, self._method, self._threads = index, method, threads
        self._places = index.places[owners(index.offsets)]
        self._folder, self._state = index.path / "approximate", digest(index.manifest["vectors"])
        recipe = (method.structure(index.n_vectors), getattr(method, "seed", 0))
        self._stem = f"{self._state}-{digest(recipe, self._faiss.__version__)}"
        self._structure = self._load()
        if self._structure is None:
            self._structure = self._build()
            self._save()

    def best_keys(self, queries: np.ndarray, k: int) -> np.ndarray:
        """As `exact.best_keys`, with 0 where too few documents were found."""
        index = self._index
        k = min(k, index.n_docs)
        # Several passages found may be of one document.
        spare = 1 if index.n_vectors == index.n_docs else 2 * -(-index.n_vectors // index.n_docs)
        depth = min(k * spare, index.n_vectors)
        self._method.tune(self._structure, depth)
        with self._own_threads():
            scores, rows = self._structure.search(queries, depth)
        return np.sort(_distinct_keys(scores, rows, self._places, k), axis=1)

    def _build(self) -> Any:
        vectors, faiss = self._index.vectors, self._faiss
        layout = self._method.structure(len(vectors))
        structure = faiss.index_factory(vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
        with self._own_threads(), progress(f"Building {layout}", len(vectors)) as advance:
            self._method.train(structure, vectors)
            for start in range(0, len(vectors), _ROWS_AT_A_TIME):
                structure.add(vectors[start : start + _ROWS_AT_A_TIME])
                advance(_ROWS_AT_A_TIME)
        return structure

    def _load(self) -> Any:
        for path in self._folder.glob(f"{self._stem}-*.pack"):
            with suppress(UserError, OSError):  # a damaged one is made again
                # Faiss reads the mapped bytes where they lie, so they must outlive the structure.
                self._stored = stored = Pack(path).array("faiss")
                reader = self._faiss.ZeroCopyIOReader(self._faiss.swig_ptr(stored), stored.size)
                return self._faiss.read_index(reader)
        return None

    def _save(self) -> None:
        """Searches at once need no lock: each renames a whole file into place."""
        try:
            writable_folder(self._folder)
            with PackWriter(self._folder, self._stem) as writer:
                writer.add("faiss", self._faiss.serialize_index(self._structure))
                writer.finish()
            for path in self._folder.glob(f"{'[0-9a-f]' * len(self._state)}-*.pack"):
                if not path.name.startswith(self._state):  # of vectors that have been replaced
                    path.unlink(missing_ok=True)
        except (UserError, OSError) as error:
            note(f"The structure for {self._method!r} is not kept for next time: {error}")

    @contextmanager
    def _own_threads(self) -> Iterator[None]:
        before = self._faiss.omp_get_max_threads()
        self._faiss.omp_set_num_threads(self._threads)
        try:
            yield
        finally:
            self._faiss.omp_set_num_threads(before)


def recall(found: np.ndarray, exact: np.ndarray) -> float:
    """The mean share of the documents in each row of `exact` keys that `found` has too."""
    shares = [
        np.isin(best.astype(np.uint32), got[got > 0].astype(np.uint32)).mean()
        for got, best in zip(found, exact, strict=True)
    ]
    return float(np.mean(shares))


@kernel
def _distinct_keys(scores: np.ndarray, rows: np.ndarray, places: np.ndarray, k: int) -> np.ndarray:
    """The first `k` documents of each query's rows, which are best first and -1 where missing."""
    keys = np.zeros((len(rows), k), np.uint64)
    last_seen_by = np.full(len(places), -1, np.int32)
    for query in range(len(rows)):
        n = 0
        for rank, row in enumerate(rows[query]):
            if row >= 0 and n < k and last_seen_by[places[row]] != query:
                last_seen_by[places[row]] = query
                keys[query, n] = make_key(scores[query, rank], places[row])
                n += 1
    return keys
