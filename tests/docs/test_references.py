"""Whatever the manual names exists: pages, anchors, verbs, options, Python names and files."""

import re
from urllib.parse import urlsplit

import pytest

import ir_lab as ir
from tests.docs.pages import PAGES, ROOT, split_verb, verbs

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
OF_OTHER_PROGRAMS = {
    "docs/cluster.md": {"--interface", "--scheduler-file"},
    "docs/lucene.md": {"--bm25", "--k1", "--b", "--qld", "--rm3"},
}
each_page = pytest.mark.parametrize("page", PAGES, ids=repr)


def options_of(verb):
    parameters = verbs()[verb].params
    return {"--help", *(name for own in parameters for name in (*own.opts, *own.secondary_opts))}


def code_of(page):
    return "\n".join([*page.spans, *(block.code for block in page.blocks)])


def benchmarks_of(page):
    names = re.findall(r"-m (benchmarks[.\w]*)", code_of(page))
    paths = [ROOT / name.replace(".", "/") for name in names]
    return [path / "__main__.py" if path.is_dir() else path.with_suffix(".py") for path in paths]


@each_page
def test_links_lead_somewhere(page):
    anchors = {other.path: other.anchors for other in PAGES}
    for link in page.links:
        url = urlsplit(link)
        if not url.scheme:
            target = (page.path.parent / url.path).resolve() if url.path else page.path
            assert target.exists(), link
            assert not url.fragment or url.fragment in anchors[target], link


def test_the_readme_lists_every_page():
    [readme] = [page for page in PAGES if str(page) == "README.md"]
    assert {str(page) for page in PAGES if page.path.parent != ROOT} - set(readme.links) == set()


@each_page
def test_verbs_and_options_exist(page):
    """An option by itself belongs to a basic verb, or to a verb or benchmark on the page."""
    words = set(re.findall(r"[\w-]+", page.text)) | {"index", "search", "evaluate"}
    known = {"--help", *OF_OTHER_PROGRAMS.get(str(page), ())}
    for verb in verbs():
        if words.issuperset(verb.split()):
            known |= options_of(verb)
    for script in benchmarks_of(page):
        known.update(OPTION.findall(script.read_text()))

    for span in page.spans:
        typed = span.removeprefix("ir-lab ")
        verb, _ = split_verb(typed.split())
        if typed != span and not typed.startswith(("-", "click log")):  # that is a metadata key
            assert verb or any(own.startswith(f"{typed} ") for own in verbs()), span
        assert set(OPTION.findall(span)) <= (options_of(verb) if verb else known), span


@each_page
def test_python_names_exist(page):
    assert set(re.findall(r"(?<![\w.])ir\.(\w+)", code_of(page))) - set(dir(ir)) == set()


@each_page
def test_files_of_the_repository_exist(page):
    pattern = r"(?<![\w/.])(?:ir_lab|tests|examples|benchmarks)/[\w/-]+\.\w+"
    named = [ROOT / name for name in re.findall(pattern, code_of(page))]
    assert [path for path in named + benchmarks_of(page) if not path.exists()] == []
