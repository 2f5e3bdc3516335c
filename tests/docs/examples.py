"""The fenced examples of the manual.

A page's `bash` blocks run in one shell, then its `python` blocks in one interpreter. A block that
cannot run there follows a line `<!-- covered by PATH -->`, which names what runs it instead.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_COVERED = re.compile(r"<!-- covered by (\S+) -->\s*$")


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int
    covered_by: str | None


def blocks(page):
    tokens = MarkdownIt().parse(page.read_text())
    found = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "fence":
            mark = before and before.type == "html_block" and _COVERED.search(before.content)
            path = mark[1] if mark else None
            found.append(Block(token.info.strip(), token.content, token.map[0] + 1, path))
    return found


def script(page, language):
    """The blocks that run, each on its own lines of the page, so that errors point there."""
    lines = []
    for block in blocks(page):
        if block.language == language and not block.covered_by:
            lines += [""] * (block.line - len(lines)) + block.code.splitlines()
    return "\n".join(lines)
