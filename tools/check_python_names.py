"""Compares a package's public names and their parameters with a baseline.

New names and new optional parameters pass. Whatever would break or change an existing call fails.
"""

import argparse
import importlib
import inspect
import sys
from collections.abc import Iterator
from inspect import Parameter
from pathlib import Path
from types import ModuleType

# Python itself gives or withholds these, by version.
INTERPRETERS_OWN = {"__buffer__", "__release_buffer__", "__getnewargs__", "__new__", "__replace__", "__annotate_func__"}
MARKS: dict[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def parameters(function: object) -> list[str]:
    """A word for each: "0" is by position alone, "1:axis" by position or name, ":axis" by name alone."""
    if not callable(function):
        return []
    try:
        signature = inspect.signature(function)
    except ValueError:
        return []
    words = []
    for position, parameter in enumerate(signature.parameters.values()):
        word = str(position) if parameter.kind <= Parameter.POSITIONAL_OR_KEYWORD else ""
        word += "" if parameter.kind == Parameter.POSITIONAL_ONLY else f":{parameter.name}"
        if parameter.default is not Parameter.empty:
            shown = repr(parameter.default).replace(" ", "")
            word += "=..." if shown.startswith("<") else f"={shown}"
        words.append(MARKS.get(parameter.kind, word))
    return words


def members(thing: object, package: str) -> Iterator[tuple[str, object]]:
    if isinstance(thing, ModuleType) and thing.__name__.split(".")[0] == package:
        names = getattr(thing, "__all__", None) or [name for name in vars(thing) if name[0] != "_"]
        special = [name for name in vars(thing) if name.startswith(("__version__", "__array_"))]
        yield from ((name, getattr(thing, name)) for name in {*names, *special})
    elif isinstance(thing, type):
        ours = (base for base in thing.__mro__ if base.__module__.split(".")[0] == package)
        for name in {name for base in ours for name in vars(base)} - INTERPRETERS_OWN:
            member = getattr(thing, name, None)
            if name[0] != "_" or (name.endswith("__") and inspect.isroutine(member)):
                yield name, member


def public_names(thing: object, package: str, prefix: str = "") -> dict[str, list[str]]:
    found = {}
    for name, member in members(thing, package):
        # A class's are its __init__'s, and a slot's are the interpreter's.
        has_own = not isinstance(member, type | type(object.__init__))
        found[prefix + name] = parameters(member) if has_own else []
        found |= public_names(member, package, f"{prefix}{name}.")
    return found


def still_takes(old: str, words: list[str]) -> bool:
    """A parameter may gain a position, a name or a default."""

    def parts(word: str) -> tuple[str, str, str]:
        place, _, default = word.partition("=")
        position, _, name = place.partition(":")
        return position, name, default

    return any(all(was in ("", now) for was, now in zip(parts(old), parts(word), strict=True)) for word in words)


def breaks(promised: dict[str, list[str]], found: dict[str, list[str]]) -> Iterator[str]:
    for name, old_words in promised.items():
        if name not in found:
            yield f"{name} is gone"
            continue
        words = found[name]
        yield from (f"{name} no longer takes {old}" for old in old_words if not still_takes(old, words))
        for word in words:
            is_optional = "=" in word or word in MARKS.values()
            if not is_optional and not any(still_takes(old, [word]) for old in old_words):
                yield f"{name} now requires {word}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--record", action="store_true", help="write the baseline")
    arguments = parser.parse_args()

    found = public_names(importlib.import_module(arguments.package), arguments.package)
    if arguments.record:
        lines = (" ".join([name, *found[name]]) + "\n" for name in sorted(found))
        arguments.baseline.write_text("".join(lines), encoding="utf-8")
        return 0
    rows = map(str.split, arguments.baseline.read_text(encoding="utf-8").splitlines())
    problems = list(breaks({name: words for name, *words in rows}, found))
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
