"""Sums gcov's counts over a build. A line that is compiled several times counts once, as run if any copy ran.

Debian 12's gcovr cannot merge the loops, whose functions differ by instruction set.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def lines_run(build: Path) -> dict[str, dict[int, bool]]:
    # The notes, because an object that never ran has no counts.
    command = ["gcov", "--json-format", "--stdout", *map(str, sorted(build.rglob("*.gcno")))]
    files: dict[str, dict[int, bool]] = defaultdict(lambda: defaultdict(bool))
    for report in subprocess.run(command, check=True, capture_output=True).stdout.splitlines():
        for file in json.loads(report)["files"]:
            for line in file["lines"] if file["file"].startswith("src/") else ():
                files[file["file"]][line["line_number"]] |= line["count"] > 0
    return files


def share(name: str, lines: list[bool]) -> str:
    return f"{name:14}{sum(lines):6} of {len(lines):5} lines  {sum(lines) / len(lines):6.1%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of src/'s objects")
    parser.add_argument("--least", type=float, required=True, help="the percentage below which this fails")
    parser.add_argument("--missed", type=Path, required=True, help="receives the lines that did not run")
    parser.add_argument("--without", action="append", default=[], help="a folder to leave out")
    arguments = parser.parse_args()

    folders: dict[str, list[bool]] = defaultdict(list)
    missed = []
    for name, lines in sorted(lines_run(arguments.build).items()):
        folder = "/".join(name.split("/")[:2])
        if folder not in arguments.without:
            folders[folder] += lines.values()
            missed += [f"{name}:{number}\n" for number in sorted(lines) if not lines[number]]
    arguments.missed.write_text("".join(missed), encoding="utf-8")

    everything = [ran for lines in folders.values() for ran in lines]
    print(*(share(*row) for row in folders.items()), share("all", everything), sep="\n")
    return 0 if 100 * sum(everything) >= arguments.least * len(everything) else 1


if __name__ == "__main__":
    sys.exit(main())
