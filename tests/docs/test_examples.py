"""Runs the code of each page of the manual, in order, on a small made-up collection.

A block that cannot run here has `<!-- not run: REASON -->` on a line of its own above it.
"""

import ast
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import pytest
import typer

import ir_lab as ir
from ir_lab.dense.models import SHORT_NAMES
from tests.dense.conftest import make_model, neural, tiny_cross_model, tiny_model  # noqa: F401
from tests.docs import stock
from tests.docs.pages import PAGES, ROOT, RUNNABLE, split_verb, verbs

# Bash does the quoting, globs and `cd`, and hands each `ir-lab` to this process, which is warm.
SHELL = """set -eo pipefail
exec 3>&1 4<&0 >&2 <&-
ir-lab() {
  printf '%s\\0' "$PWD" "$@" >&3; echo >&3
  IFS= read -r -d '' -u 4 printed; printf %s "$printed"
}
"""
# With no other program, an install or a benchmark that lacks its marker fails and does not run.
PROGRAMS = ("cat", "cp", "head", "ls", "mkdir")
NETWORK = re.compile(r"irds:|://|--cluster|on_cluster")
NEURAL = re.compile("|".join([*SHORT_NAMES, "encoder", "bitext", "neural"]), re.I)


class Reader:
    """Types one page's examples into a shell and a Python session."""

    def __init__(self, cli, folder, programs, session):
        self.cli, self.folder, self.programs, self.session = cli, folder, programs, session

    def command(self, *words):
        outcome = self.cli(*words, *(["--port", "0"] if words[0] == "serve" else []))
        assert outcome.code == 0, f"ir-lab {' '.join(words)}\n{outcome.err}"
        return outcome.out

    def sh(self, block):
        printed, pipe = [], subprocess.PIPE
        arguments = [shutil.which("bash"), "-c", SHELL + block.script]
        with subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, text=True, env={"PATH": str(self.programs)}
        ) as bash:
            for request in bash.stdout:
                folder, *words, _ = request.split("\0")
                os.chdir(folder)
                printed.append(self.command(*words))
                print(printed[-1], end="\0", file=bash.stdin, flush=True)
        assert bash.returncode == 0
        os.chdir(self.folder)
        return printed

    def console(self, block):
        """The figures come from other data, so only each output's first line is compared."""
        shown = re.split(r"^\$ (?:.*\\\n)*.*\n", block.code, flags=re.M)[1:]
        for ours, theirs in zip(self.sh(block), shown, strict=True):
            if theirs:
                assert ours.splitlines()[0].split() == theirs.splitlines()[0].split()

    def python(self, block):
        source = self.folder / f"line_{block.line}.py"  # for tracebacks and `inspect`
        source.write_text(block.code)
        exec(compile(block.code, source, "exec"), vars(self.session))

    def toml(self, block):
        text = block.code
        if "collections" not in tomllib.loads(text):
            text += stock.COLLECTION
            stock.stock(self.folder, "corpus.jsonl topics.tsv qrels.txt")
        Path("study.toml").write_text(text)
        self.command("run", "study.toml", "--no-report")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    for name in PROGRAMS:
        (folder / name).symlink_to(shutil.which(name))
    return folder


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    """What the first lines of the README's Python example define. Other pages go on from there."""
    folder = tmp_path_factory.mktemp("readme")
    stock.stock(folder, "topics.tsv qrels.txt")
    index, topics = stock.index(folder / "index"), ir.Topics.read(folder / "topics.tsv")
    train, test = topics.split(0.7, seed=0)
    qrels, bm25 = ir.Qrels.read(folder / "qrels.txt"), ir.Retrieve(index, ir.BM25(), k=100)
    return dict(ir=ir, index=index, topics=topics, qrels=qrels, train=train, test=test, bm25=bm25)  # noqa: C408


@pytest.fixture
def reader(cli, tmp_path, programs, names, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("socket.getaddrinfo", _loopback_only)
    monkeypatch.setitem(sys.modules, "page", session := ModuleType("page"))
    vars(session).update(names)
    return Reader(cli, tmp_path, programs, session)


def _loopback_only(host, *arguments, _resolve=socket.getaddrinfo, **options):
    if host != "127.0.0.1":
        pytest.fail(f"an example looked up {host}; it needs `<!-- not run: REASON -->`")
    return _resolve(host, *arguments, **options)


async def _at_once(server):
    pass


@pytest.mark.parametrize("page", [page for page in PAGES if page.examples], ids=repr)
def test_the_examples_run(page, reader, request, monkeypatch):
    code = "\n".join(block.script for block in page.examples)
    assert not NETWORK.search(re.sub("#.*", "", code)), "this needs `<!-- not run: REASON -->`"
    if "--engine lucene" in code:
        request.getfixturevalue("java")
    if NEURAL.search(code):  # tiny models stand in for those that would be downloaded
        for name in SHORT_NAMES:
            tiny = request.getfixturevalue("tiny_cross_model" if "marco" in name else "tiny_model")
            monkeypatch.setitem(SHORT_NAMES, name, str(tiny))
    if "import pyterrier" in code and not os.environ.get("CI"):
        pytest.importorskip("pyterrier")
    if "ir-lab serve" in code:  # it starts, and then stops as if at Ctrl-C
        monkeypatch.setattr(pytest.importorskip("uvicorn").Server, "main_loop", _at_once)
    where = str(page)
    try:
        stock.stock(reader.folder, code)
        for block in page.examples:
            where = f"{page}, line {block.line}"
            getattr(reader, block.language)(block)
    except Exception as error:
        lacking = re.search(r"comes with the extra '\w+'", str(error))
        if lacking and not os.environ.get("CI"):
            pytest.skip(f"{where} needs what {lacking[0]}")
        error.add_note(f"in the block at {where}")
        raise


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks], ids=repr)
def test_blocks_that_do_not_run_are_well_formed(page):
    exempt = [block for block in page.blocks if block.exemption]
    assert len(exempt) == len(re.findall(r"^ *<!-- not run", page.text, re.M)), "a stray marker"
    for block in page.blocks:
        assert block.language in (*RUNNABLE, "json", "text"), f"line {block.line}"
        if block.language == "json":
            assert all(json.loads(line) for line in block.code.splitlines())
    for block in exempt:
        if block.language in ("python", "toml"):
            {"python": ast.parse, "toml": tomllib.loads}[block.language](block.code)
        else:
            subprocess.run(["bash", "-n", "-c", block.script], check=True)
        for words in block.commands:
            if ours := {"ir-lab", "ir_lab"} & set(words):
                verb, rest = split_verb(words[words.index(ours.pop()) + 1 :])
                assert verb, words
                with suppress(*([typer.BadParameter] if "..." in rest else [])):
                    verbs()[verb].make_context(verb, rest)


def test_the_readme_shows_what_the_demo_prints(cli, tmp_path):
    """The collection is NumPy's and SciPy's docstrings, so the figures hold for their pins."""
    import numpy
    import scipy

    pins = (ROOT / "constraints.txt").read_text().split()
    for library in (numpy, scipy):
        if f"{library.__name__}=={library.__version__}" not in pins:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"needs the {library.__name__} of constraints.txt"
            )
    table = cli("demo", "-o", tmp_path).out.split("\n\n")[0]
    shown = [line.rstrip() for line in table.splitlines()]
    assert "\n".join(["```text", *shown, "```"]) in (ROOT / "README.md").read_text()
