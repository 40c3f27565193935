"""Prints docs/c-index.md: each function of the public headers, with a link to it and the start of its comment."""

import argparse
import re
from dataclasses import dataclass, field
from pathlib import Path

INTRODUCTION = """\
# Index of the C interface

Every function, by header. A name links to its declaration, and the text beside it begins the comment there. Functions
that share a comment share a row, and those without one follow the rules at the top of their header.
[guide.md](guide.md) has the rules for all calls, and `<ndengine/ndengine.h>` includes every header.

`make docs` writes this page from the headers.
"""

# A comment, a preprocessor line, a blank line, or code up to the end of a declaration with its comment, if any.
PIECE = re.compile(
    r"""[ ]*(?P<comment>/\*.*?\*/)\n
      | [ ]*\#(?:\\\n|[^\n])*\n
      | (?P<blank>\n)
      | (?P<code>(?:[^\n]*?,\n)*[^\n]*?)[ ]*(?P<remark>/\*.*?\*/)?\n""",
    re.DOTALL | re.VERBOSE,
)
FUNCTION = re.compile(r"(?!typedef)\w[\w *]*?\b(nde_\w+)\(")
# A full stop inside "...", or before a lower-case word other than a function's name, ends no sentence.
SENTENCE_END = re.compile(r"(?<=[^.]\.) (?=[A-Z`\"]|nde_)")
SHORTEST_SUMMARY = 40


@dataclass
class Row:
    comment: str
    lines: dict[str, int] = field(default_factory=dict)  # of each function


def summary(comment: str, shortest: int = SHORTEST_SUMMARY) -> str:
    """The first sentence as Markdown, and the next ones too while that says little."""
    text = re.sub(r"^ *\* ?", "", comment.removeprefix("/*").removesuffix("*/"), flags=re.MULTILINE)
    paragraph = " ".join(text.split("\n\n")[0].replace("----", "").split())
    chosen = ""
    for sentence in SENTENCE_END.split(paragraph):
        if len(chosen) < shortest:
            chosen = f"{chosen} {sentence}".strip()
    parts = chosen.split("`")
    parts[::2] = [re.sub(r"([*<\[\\])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def rows_of(source: str) -> list[Row]:
    """A comment covers the declarations up to the next blank line.

    Without one, a function gets the remark on its own line, or else the title of its section.
    """
    rows: list[Row] = []
    section = comment = ""
    for piece in PIECE.finditer(source):
        if piece["comment"] and piece["comment"].startswith("/* ----"):
            section = piece["comment"]
        elif function := FUNCTION.match(piece["code"] or ""):
            text = summary(comment or piece["remark"] or section)
            if not rows or rows[-1].comment != text:
                rows.append(Row(text))
            rows[-1].lines[function[1]] = source.count("\n", 0, piece.start()) + 1
        else:
            comment = piece["comment"] or ""
    return rows


def section_of(header: Path) -> str:
    source = header.read_text(encoding="utf-8")
    link = f"../{header.as_posix()}"
    lines = [f"## {header.name}", "", f"{summary(source[: source.index('*/')], 1)} ([header]({link}))"]
    if rows := list(rows_of(source)):
        lines += ["", "| function | description |", "| --- | --- |"]
    for row in rows:
        names = ", ".join(f"[`{name}`]({link}#L{line})" for name, line in row.lines.items())
        lines.append(f"| {names} | {row.comment} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the headers, from the repository's root")
    headers = sorted(parser.parse_args().folder.glob("*.h"))
    contents = ", ".join(f"[{header.name}](#{header.stem}h)" for header in headers)
    print(INTRODUCTION + f"\n{contents}", *map(section_of, headers), sep="\n\n")


if __name__ == "__main__":
    main()
