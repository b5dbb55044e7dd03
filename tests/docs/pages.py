"""The manual as data: each page's code blocks, inline code, links and anchors."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import typer
from markdown_it import MarkdownIt

from ir_lab.cli.main import application

ROOT = Path(__file__).parents[2]
RUNNABLE = ("sh", "console", "python", "toml")
_EXEMPTION = re.compile(r"<!-- not run: (\S.*) -->")
_COMMAND = re.compile(r"^(\w+=\S+ )*(ir-lab|python|pytest|pip|make|torchrun) ", re.M)


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    code: str
    exemption: str | None

    @property
    def script(self):
        """Of a console session, only what is typed."""
        if self.language != "console":
            return self.code
        return "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", self.code, re.M))

    @property
    def commands(self):
        """The words of each command in a shell block. Nothing is expanded."""
        if self.language not in ("sh", "console"):
            return []
        lines = self.script.replace("\\\n", " ").splitlines()
        return [shlex.split(part, comments=True) for line in lines for part in line.split(" && ")]


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()
        self.blocks, self.spans, self.links, self.anchors = [], [], [], set()
        tokens = MarkdownIt().enable("table").parse(self.text)
        for before, token in zip([tokens[-1], *tokens], tokens, strict=False):
            if token.type in ("fence", "code_block"):
                # Commands are run even where their block names no language.
                language = token.info or ("sh" if _COMMAND.search(token.content) else "text")
                marker = before.type == "html_block" and _EXEMPTION.match(before.content)
                reason = marker[1] if marker else None
                self.blocks.append(Block(token.map[0] + 1, language, token.content, reason))
            elif before.type == "heading_open":
                self.anchors.add(re.sub(r"[^\w -]", "", token.content.lower()).replace(" ", "-"))
            for child in token.children or ():
                if child.type == "code_inline":
                    self.spans.append(child.content)
                elif child.type in ("link_open", "image"):
                    self.links.append(child.attrs.get("href") or child.attrs["src"])

    def __repr__(self):
        return str(self.path.relative_to(ROOT))

    @property
    def examples(self):
        return [own for own in self.blocks if own.language in RUNNABLE and not own.exemption]


PAGES = [
    Page(path) for pattern in ("*.md", "docs/*.md", "notebooks/*.md") for path in ROOT.glob(pattern)
]
PAGES.sort(key=repr)


@cache
def verbs():
    """Each command by its words, such as "clicks fit"."""
    found = {}
    for name, verb in typer.main.get_command(application()).commands.items():
        group = getattr(verb, "commands", {"": verb})
        found |= {f"{name} {inner}".strip(): command for inner, command in group.items()}
    return found


def split_verb(words):
    """The verb that `words` begin with, or None, and the rest of them."""
    for length in (2, 1):
        if (verb := " ".join(words[:length])) in verbs():
            return verb, words[length:]
    return None, words
