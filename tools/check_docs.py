"""Runs the programs in the manual, and follows its links.

A block of C that has a `main` is compiled and run. If a block of text follows it, that is what it must print.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PROGRAM = re.compile(r"```c\n((?:(?!```).)*\bmain\((?:(?!```).)*)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")
CODE = re.compile(r"```.*?```|`[^`]*`", re.DOTALL)


def anchors(page: Path) -> set[str]:
    text = page.read_text(encoding="utf-8")
    if page.suffix != ".md":
        return {f"L{number + 1}" for number in range(text.count("\n"))}
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for path, anchor in LINK.findall(CODE.sub("", page.read_text(encoding="utf-8"))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: there is no {path}{'#' * bool(anchor)}{anchor}"


def broken_programs(page: Path, compiler: list[str], libraries: list[str]) -> Iterator[str]:
    for number, (source, expected) in enumerate(PROGRAM.findall(page.read_text(encoding="utf-8")), start=1):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(Path("examples").resolve())  # for their data
            program = Path(folder, "program")
            program.with_suffix(".c").write_text(source, encoding="utf-8")
            if subprocess.run([*compiler, f"{program}.c", *libraries, "-o", program], check=False).returncode:
                yield f"{page}: program {number} does not compile"
                continue
            run = subprocess.run([program], cwd=folder, stdout=subprocess.PIPE, text=True, timeout=60, check=False)
            if run.returncode or (expected and run.stdout != expected):
                yield f"{page}: program {number} ends with status {run.returncode}, and prints:\n{run.stdout}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", type=shlex.split, required=True, help="the command, with its flags")
    parser.add_argument("--libraries", type=shlex.split, required=True)
    parser.add_argument("pages", type=Path, nargs="+")
    arguments = parser.parse_args()
    faults = []
    for page in arguments.pages:
        faults += [*broken_links(page), *broken_programs(page, arguments.compiler, arguments.libraries)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
