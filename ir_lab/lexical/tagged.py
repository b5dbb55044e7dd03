"""The stage that tags queries, and turns their spans into weights, phrases and field matches."""

from dataclasses import KW_ONLY, dataclass, field, replace

from ir_lab.core.arguments import require_kind, require_numbers
from ir_lab.core.errors import UserError, note
from ir_lab.core.run import Run
from ir_lab.core.spec import Spec
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Clause, Topics
from ir_lab.language.taggers.tagger import Tagger


@dataclass(frozen=True)
class TagQueries(Spec, Stage):
    """Adds clauses for each span of the `types`, which have commas between them.

    The query keeps all its words, at weight 1. A span's words gain `term_weight`; a span of
    several words becomes a phrase of `phrase_weight`; and its words gain `field_weight` where they
    match in a field. "ACTOR:cast" names the field for a type, and `field` the one for the others.
    """

    tagger: Tagger = field(repr=False)
    _: KW_ONLY
    types: str | None = None
    term_weight: float = 0.0
    phrase_weight: float = 0.0
    field_weight: float = 0.0
    field: str | None = None

    def __post_init__(self) -> None:
        require_numbers(self)
        require_kind(Tagger, tagger=self.tagger)
        self.require(self.term_weight >= -1, "term_weight must be -1 or more")
        others = min(self.phrase_weight, self.field_weight)
        self.require(others >= 0, "phrase_weight and field_weight must be 0 or more")
        self.require(isinstance(self.types, str | None), "give types as one string, such as NP,VP")
        has_field = any(self._fields_by_type().values())
        self.require(has_field or not self.field_weight, "give field, or types such as ACTOR:cast")

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        if topics.terms is not None:
            raise UserError(
                f"{self!r} reads the queries' text; put it before stages that set terms"
            )
        fields = self._fields_by_type()
        spans = [[s for s in own if s.type in fields] for own in self.tagger.spans(topics.texts)]
        if len(topics) and not any(spans):
            note(f"{self!r} found no span in any topic.")
        clauses = tuple(
            (*before, *(c for span in own for c in self._clauses(span.text, fields[span.type])))
            for before, own in zip(topics.clauses or ((),) * len(topics), spans, strict=True)
        )
        return replace(topics, clauses=clauses if any(clauses) else None), run

    def _clauses(self, text: str, in_field: str | None) -> list[Clause]:
        is_phrase = len(text.replace("-", " ").split()) > 1
        clauses = [
            Clause(text, self.term_weight),
            Clause(text, self.phrase_weight if is_phrase else 0, phrase=True),
            Clause(text, self.field_weight if in_field else 0, field=in_field),
        ]
        return [clause for clause in clauses if clause.weight]

    def _fields_by_type(self) -> dict[str, str | None]:
        known = self.tagger.span_types
        if self.types is None:
            return dict.fromkeys(known, self.field)
        chosen = {}
        for entry in self.types.split(","):
            kind, _, own_field = map(str.strip, entry.partition(":"))
            if kind not in known:
                raise UserError.unknown("span type", kind, known)
            chosen[kind] = own_field or self.field
        return chosen
