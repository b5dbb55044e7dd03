"""A test collection that needs no download: the docstrings of the installed NumPy and SciPy."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.topics import Topics

_NUMPY = """fft linalg ma random strings testing polynomial.polynomial polynomial.chebyshev
    polynomial.legendre"""
_SCIPY = """cluster.hierarchy cluster.vq fft integrate interpolate io linalg ndimage optimize signal
    signal.windows sparse sparse.csgraph sparse.linalg spatial spatial.distance special stats
    stats.mstats"""
_MODULES = [
    "numpy",
    *(f"numpy.{name}" for name in _NUMPY.split()),
    *(f"scipy.{name}" for name in _SCIPY.split()),
]

# Compiled functions begin with their signature.
_SIGNATURES = re.compile(r"\A(?:\s*[\w.]+\(.*?(?:\n\s*\n|\Z))+", re.DOTALL)
_SEE_ALSO = re.compile(r"^ *See Also\n *-+\n(.*?)(?=^ *\w[\w ]*\n *---+$|\Z)", re.M | re.S | re.I)
# These two differ from one import of SciPy to the next: random output, and printed sets.
_EXAMPLES = re.compile(r"^ *Examples\n *-+\n.*", re.M | re.S)
_SET_ITEMS = re.compile(r"(?<=``\{)'\w+'(?:, '\w+')+(?=\})")


class Collection(NamedTuple):
    """Each of `documents` has an `id`, a `title` and a `text`."""

    documents: list[dict[str, str]]
    topics: Topics
    qrels: Qrels


class Docstring(NamedTuple):
    summary: str
    body: str
    links: list[str]


def demo_collection() -> Collection:
    """A document for each function or class, and a topic for each with "See Also" links.

    The topic is the summary line. Its own document has grade 2, and the linked ones grade 1.
    """
    doc_ids: dict[str, str] = {}  # from every public name, since one function can have several
    first_name: dict[str, str] = {}
    docstrings: dict[str, Docstring] = {}
    for name, text in _public_docstrings():
        doc_ids[name] = first_name.setdefault(text, name)
        if doc_ids[name] == name and (docstring := parse_docstring(text)).body:
            docstrings[name] = docstring

    uses = Counter(docstring.summary for docstring in docstrings.values())
    queries: dict[str, str] = {}
    grades = {}
    for name, (summary, _, links) in docstrings.items():
        linked = [_resolve(link, name, doc_ids) for link in links]
        related = {doc_id: 1 for doc_id in linked if doc_id in docstrings and doc_id != name}
        if related and summary and uses[summary] == 1:  # a shared summary has no one right answer
            topic_id = str(len(queries) + 1)
            queries[topic_id], grades[topic_id] = summary, {name: 2} | related
    if not queries:
        raise UserError("NumPy and SciPy have no docstrings here; run Python without -OO")
    documents = [
        {"id": name, "title": re.sub("[._]", " ", name), "text": docstring.body}
        for name, docstring in docstrings.items()
    ]
    return Collection(documents, Topics.from_dict(queries), Qrels.from_dict(grades))


def parse_docstring(text: str) -> Docstring:
    r"""The body lacks the summary, the examples, and "See Also", which quotes other summaries.

    >>> parse_docstring("f(x)\n\nAdd\nup.\n\nSlowly.\n\nSee Also\n---\ng, `h` : Or\n  this")
    Docstring(summary='Add up.', body='Slowly.', links=['g', 'h'])
    """
    text = _SET_ITEMS.sub(lambda items: ", ".join(sorted(items[0].split(", "))), text)
    summary, _, rest = _SIGNATURES.sub("", text).strip().partition("\n\n")
    if "\n---" in summary:  # a heading, so there is no summary
        summary, rest = "", f"{summary}\n\n{rest}"
    section = _SEE_ALSO.search(rest)
    links = []
    for line in inspect.cleandoc("\n" + section[1] if section else "").splitlines():
        names = re.sub(r":[\w:]+:(?=`)", "", line).partition(":")[0]
        if re.fullmatch(r"[\w.`~]+(?:, *[\w.`~]+)*,? *", names):
            links += re.findall(r"\w[\w.]*", names)
    body = _EXAMPLES.sub("", _SEE_ALSO.sub("", rest)).strip()
    return Docstring(" ".join(summary.split()), body, links)


def _public_docstrings() -> Iterator[tuple[str, str]]:
    # All are imported first, because SciPy adds to a docstring of NumPy's.
    modules = {name: import_module(name) for name in _MODULES}
    for module_name, module in modules.items():
        # By `vars`, as looking a deprecated name up would warn.
        for name in sorted(vars(module).keys() & set(module.__all__)):
            member = vars(module)[name]
            if callable(member) and isinstance(member.__doc__, str):
                yield f"{module_name}.{name}", inspect.cleandoc(member.__doc__)


def _resolve(link: str, origin: str, doc_ids: dict[str, str]) -> str:
    """The document that `link` means in the docstring of `origin`, or "". The nearest one wins."""
    packages = origin.split(".")[:-1]
    for depth in range(len(packages), -1, -1):
        if (name := ".".join([*packages[:depth], link])) in doc_ids:
            return doc_ids[name]
    return ""
