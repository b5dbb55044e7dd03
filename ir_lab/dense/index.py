"""VectorIndex: a collection's vectors on disk, and how they were made."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile
from types import FunctionType
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind
from ir_lab.core.artifact import DENSE_KIND, Draft, damaged, drafting, read_manifest
from ir_lab.core.catalog import places_of
from ir_lab.core.errors import StrPath, UserError, some_of
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.core.tables import Figure, Table
from ir_lab.core.topics import Topics
from ir_lab.dense import own_vectors
from ir_lab.dense.building import Spool, encode_chunks, kept_for_resuming, read_chunks
from ir_lab.dense.encoder import Encoded, Encoder, EncoderSettings
from ir_lab.dense.models import run_tag
from ir_lab.formats.documents import read_documents

FORMAT_VERSION = 1
SIMILARITIES = ("dot", "cosine")
# An encoder, its name, or a function to load it once the input is known to be good.
EncoderSource = Encoder | StrPath | Callable[[], Encoder]
QueryVectors = Mapping[str, np.ndarray]  # by topic id


class VectorIndex:
    """Memory-mapped float32 vectors, in the order that the documents came.

    Document i has the vectors `offsets[i]:offsets[i + 1]`, and the id `doc_ids[places[i]]`.
    `settings` is None for vectors that came without an encoder.
    """

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self.settings = EncoderSettings(**manifest["encoder"]) if manifest["encoder"] else None
        self.similarity: str = manifest["similarity"]
        self.dimension: int = manifest["dimension"]
        self.n_docs: int = manifest["n_docs"]
        self.n_vectors: int = manifest["n_vectors"]
        self.n_truncated: int | None = manifest["n_truncated"]
        try:
            self._pack = Pack(path / manifest["vectors"])
        except FileNotFoundError:
            raise damaged(path / manifest["vectors"]) from None
        self._encoder: Encoder | None = None
        self._reload: Callable[[], Encoder] | None = None

    @classmethod
    def open(cls, path: StrPath) -> "VectorIndex":
        return cls(
            Path(path).absolute(), read_manifest(path, kind=DENSE_KIND, version=FORMAT_VERSION)
        )

    @classmethod
    def build(
        cls,
        sources: Any,
        path: StrPath,
        encoder: EncoderSource,
        *,
        passages: bool | None = None,
        overwrite: bool = False,
        **reading: Any,
    ) -> "VectorIndex":
        """Encode what `Index.build` takes. After an interruption, the same call resumes.

        With `passages`, a document past the encoder's limit is split, and scores as its best part.
        By default that is done if truncating would leave most of the collection's text unread.
        """
        with (
            drafting(path, overwrite=overwrite, resumable=True) as draft,
            kept_for_resuming(draft.staging),
            TemporaryFile(dir=draft.staging) as file,
        ):
            spool = Spool(read_documents(sources, **reading), file)
            encoder = _loaded(encoder)
            if passages is None:
                passages = encoder.needs_passages(len(spool.sizes), spool.texts_at)
            chunks = read_chunks(encode_chunks(spool, encoder, passages, draft.staging))
            _commit(
                draft, chunks, spool.doc_ids, spool.places, encoder, encoder.settings.similarity
            )
        return cls.open(path)._encoding_with(encoder)

    @classmethod
    def from_vectors(
        cls,
        vectors: Any,
        doc_ids: Any,
        path: StrPath,
        *,
        encoder: EncoderSource | None = None,
        similarity: str | None = None,
        overwrite: bool = False,
        encoding: str = "utf-8",
    ) -> "VectorIndex":
        """From an array or a .npy file, and the rows' ids as a list or a file of lines.

        `encoder` names the model for the queries. `similarity` is by default its own, or "dot".
        """
        matrix = own_vectors.as_matrix(vectors)
        ids, places = own_vectors.sorted_ids(doc_ids, encoding)
        if len(ids) != len(matrix):
            raise UserError(
                f"there are {len(matrix):,} vectors and {len(ids):,} ids; "
                "give one id for each row, in order and with no header"
            )
        if similarity not in (None, *SIMILARITIES):
            raise UserError.unknown("similarity", similarity, SIMILARITIES)
        with drafting(path, overwrite=overwrite) as draft:
            if encoder is not None:
                encoder = _loaded(encoder)
                similarity = similarity or encoder.settings.similarity
                if encoder.dimension != matrix.shape[1]:
                    raise UserError(
                        f"the vectors have {matrix.shape[1]} dimensions, and {encoder.name} gives "
                        f"{encoder.dimension}; name the encoder that made them"
                    )
            similarity = similarity or "dot"
            _commit(
                draft, own_vectors.in_chunks(matrix, similarity), ids, places, encoder, similarity
            )
        return cls.open(path)._encoding_with(encoder)

    @property
    def encoder(self) -> Encoder:
        """The encoder for queries, loaded on first use."""
        self._encoder = self._encoder or (self._reload or self.load_encoder)()
        return self._encoder

    def load_encoder(self, name: StrPath | None = None, **options: Any) -> Encoder:
        """Load it with the `device`, `threads` or `trust_remote_code` of `Encoder`.

        `name` says where a model's folder has moved to. Any other model is refused.
        """
        if self.settings is None:
            raise UserError(
                f"{self.path} was made from vectors and names no encoder; give the topics' "
                "vectors with --query-vectors, or build it again with --encoder"
            )
        stored = self.settings
        if not name and Path(stored.name).is_absolute() and not Path(stored.name).is_dir():
            raise UserError(
                f"{self.path} was encoded by {stored.name}, which is gone; "
                "say where it is now with --moved-encoder"
            )
        encoder = Encoder(
            name or stored.name,
            revision=stored.revision,
            precision=stored.precision,
            max_tokens=stored.max_tokens,
            query_prefix=stored.query_prefix,
            document_prefix=stored.document_prefix,
            **options,
        )
        self._encoder = encoder
        return encoder

    def topic_vectors(self, topics: Topics, given: QueryVectors | None = None) -> np.ndarray:
        """Rows whose inner products with `vectors` are the similarity: `given`, or else encoded."""
        if not len(topics):
            return np.empty((0, self.dimension), np.float32)
        if given is None:
            return own_vectors.checked(self.encoder.encode_queries(topics.texts), self.similarity)
        require_kind(Mapping, query_vectors=given)
        if lacking := [topic_id for topic_id in topics.ids if topic_id not in given]:
            raise UserError(f"query_vectors has no vector for the topics {some_of(lacking)}")
        queries = own_vectors.as_matrix([given[topic_id] for topic_id in topics.ids])
        if queries.shape[1] != self.dimension:
            raise UserError(
                f"the topics' vectors have {queries.shape[1]} dimensions, and those of "
                f"{self.path} have {self.dimension}; make both with one model"
            )
        return own_vectors.checked(queries, self.similarity)

    @property
    def tag(self) -> str:
        """What its runs are called: the encoder and its precision."""
        return run_tag(self.settings.name, self.settings.precision) if self.settings else "vectors"

    @cached_property
    def doc_ids(self) -> pl.Series:
        """All ids, sorted as bytes."""
        return self._pack.strings("ids").alias("doc_id")

    @property
    def places(self) -> np.ndarray:
        return self._pack.array("places")

    @cached_property
    def offsets(self) -> np.ndarray:
        return self._pack.array("offsets").astype(np.int64)

    @property
    def vectors(self) -> np.ndarray:
        """[n_vectors, dimension], verified on first use."""
        return self._pack.array("vectors")

    def docs(self, doc_ids: pl.Series) -> np.ndarray:
        """The integers for `doc_ids`. An id that the index lacks is an error."""
        return self._docs_by_place[places_of(doc_ids, self.doc_ids, index=self.path)]

    def vectors_of(self, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The documents' vectors, and the offsets of each one's among them."""
        starts, stops = self.offsets[docs], self.offsets[docs + 1]
        vectors = self._pack.partly("vectors", starts, stops)
        return vectors[spans(starts, stops - starts)], offsets_of(stops - starts)

    def part(self, docs: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`vectors`, and the `offsets` and `places` of `docs`. Only their share is verified."""
        first, last = np.array([docs.start]), np.array([docs.stop])
        offsets = self._pack.partly("offsets", first, last + 1)[docs.start : docs.stop + 1]
        vectors = self._pack.partly("vectors", offsets[:1], offsets[-1:])
        return vectors, offsets, self._pack.partly("places", first, last)[docs]

    def verify(self) -> None:
        self._pack.verify()

    def summary(self) -> Table:
        counts = {
            "documents": self.n_docs,
            "truncated documents": self.n_truncated,
            "vectors": self.n_vectors,
            "dimension": self.dimension,
        }
        rows = [[name, Figure(n, f"{n:,}")] for name, n in counts.items() if n is not None]
        notes = [
            f"Similarity: {self.similarity}",
            *(self.settings.lines() if self.settings else []),
        ]
        return Table(["statistic", "value"], rows, notes)  # type: ignore[arg-type]

    @cached_property
    def _docs_by_place(self) -> np.ndarray:
        return np.argsort(self.places)

    def _encoding_with(self, encoder: Encoder | None) -> "VectorIndex":
        self._encoder = encoder
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the encoder only if it has queries to encode."""
        reload = self._encoder.reload if self._encoder else self._reload
        return VectorIndex, (self.path, self.manifest), {"_reload": reload}

    def __len__(self) -> int:
        return self.n_docs

    def __repr__(self) -> str:
        return f"<VectorIndex {self.path}: {self.n_docs:,} documents, {self.tag}>"


def _loaded(encoder: EncoderSource) -> Encoder:
    if isinstance(encoder, Encoder):
        return encoder
    # A sentence-transformers model is callable too, but no function that loads one.
    return encoder() if isinstance(encoder, partial | FunctionType) else Encoder(encoder)  # type: ignore[arg-type]


def _commit(
    draft: Draft,
    chunks: Iterable[Encoded],
    doc_ids: pl.Series,
    places: np.ndarray,
    encoder: Encoder | None,
    similarity: str,
) -> None:
    counts, truncated = [], []
    with PackWriter(draft.staging, "vectors") as writer:
        for chunk in chunks:
            writer.add("vectors", chunk.vectors)
            counts.append(chunk.counts.copy())  # a view would keep the chunk's file open
            truncated.append(chunk.n_truncated)
        offsets = offsets_of(np.concatenate(counts))
        writer.add_offsets("offsets", offsets)
        writer.add("places", places)
        writer.add_strings("ids", doc_ids)
        name = writer.finish()
    draft.commit(
        kind=DENSE_KIND,
        version=FORMAT_VERSION,
        parts=[name],
        vectors=name,
        encoder=encoder and asdict(encoder.settings),
        similarity=similarity,
        dimension=chunk.vectors.shape[1],
        n_docs=len(doc_ids),
        n_vectors=int(offsets[-1]),
        n_truncated=None if None in truncated else sum(filter(None, truncated)),
    )
