"""Checks that each folder uses only the layers below it, and each sub-folder likewise within its folder.

Includes are read from the sources, and symbols from the object files. Any layer may include the
public headers for their types, so only the symbols show a call to a public function of a higher layer.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PUBLIC = "include/ndengine"
# Lowest first. Names that share a row may not use each other.
LAYERS = (
    "base",
    "engine",
    "backend",
    "cpu cuda",
    "ndarray",
    "ops",
    "graph",
    "autograd sequence print distributed",
    "model optim",
    "io",
)
# The same within a folder, where "." stands for its own files.
SUB_LAYERS = {
    "backend": (".", "primitives"),
    "cpu": ("simd", "runtime", "map sort index sparse fft optim", "reduce gemm", "nn quantized linalg", "."),
    "cuda": ("driver", "jit", "runtime", "kernels"),
    "ndarray": ("exec", "interop"),
    "ops": (
        "core",
        "elementwise",
        "create",
        "shape",
        "reduce",
        "sort linalg",
        "index",
        "nn solvers",
        "quantized random sparse fft",
        ".",
    ),
    "autograd": ("rules", ".", "tape"),
    "model": ("form", "run", "nodes", "passes", ".", "export"),
    "io": ("stream", "arrays", "npy params", "detect npz", "safetensors", ".", "graph onnx mxnet checkpoint", "model"),
}
# An engine owns its queued work, and that work keeps the engine alive, so these are one layer.
SAME_LAYER = {"src/ndarray/context": "src/ndarray/exec"}


def levels_in(rows: Sequence[str]) -> dict[str, int]:
    return {name: level for level, row in enumerate(rows) for name in row.split()}


LEVELS = {
    os.path.normpath(f"src/{folder}/{sub_folder}"): (level, folder, sub_level)
    for folder, level in levels_in(LAYERS).items()
    for sub_folder, sub_level in levels_in(SUB_LAYERS.get(folder, (".",))).items()
}
# These see the library as any other program does.
CLIENTS = ("examples", "bench", "cli", "python")

PREFIX = "nde_"
SOURCE_SUFFIXES = {".c", ".h", ".inc", ".cu", ".cuh", ".cpp", ".hpp"}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


@dataclass(frozen=True)
class ObjectFile:
    path: Path
    folder: str
    defined: frozenset[str]
    undefined: frozenset[str]


def folder_of(path: Path) -> str:
    """The unit of layering that a path, relative to the root, belongs to."""
    folder = "/".join(path.parent.parts[: {"src": 3, "include": 2}.get(path.parts[0], 1)])
    return SAME_LAYER.get(folder, folder)


def may_use(user: str, used: str) -> bool:
    if used in (user, PUBLIC):
        return True
    if user not in LEVELS or used not in LEVELS:
        return False
    (level, folder, sub_level), (used_level, used_folder, used_sub_level) = LEVELS[user], LEVELS[used]
    return used_sub_level < sub_level if folder == used_folder else used_level < level


def find_sources(root: Path) -> list[Path]:
    paths = (path for top in ("include", "src", *CLIENTS) for path in (root / top).rglob("*"))
    return sorted(path.relative_to(root) for path in paths if path.suffix in SOURCE_SUFFIXES)


def resolve_include(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that an include names, or None for a system header."""
    for base in (source.parent, Path("src"), Path("include")):
        candidate = Path(os.path.normpath(base / name))
        if (root / candidate).is_file():
            return candidate
    return None


def include_violations(root: Path) -> Iterator[str]:
    for source in find_sources(root):
        user = folder_of(source)
        if user not in LEVELS and user not in (*CLIENTS, PUBLIC):
            yield f"{source}: {user} is in no layer"
            continue
        for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), start=1):
            include = INCLUDE.match(line)
            header = resolve_include(root, source, include[1]) if include else None
            if header and not may_use(user, folder_of(header)):
                yield f"{source}:{number}: {user} may not include {header}"


def read_object(path: Path, build: Path) -> ObjectFile:
    listing = subprocess.run(["nm", "-P", "-g", path], check=True, stdout=subprocess.PIPE, text=True).stdout
    kinds = {fields[0]: fields[1] for fields in map(str.split, listing.splitlines())}
    undefined = frozenset(name for name, kind in kinds.items() if kind in "Uvw")
    # Names that C cannot spell are the compiler's own, such as a sanitizer's.
    defined = frozenset(name for name in kinds if name not in undefined and name.isidentifier())
    return ObjectFile(path, folder_of(path.relative_to(build)), defined, undefined)


def public_names(root: Path) -> set[str]:
    code = (COMMENT.sub("", header.read_text(encoding="utf-8")) for header in (root / PUBLIC).glob("*.h"))
    return {name for text in code for name in re.findall(rf"\b{PREFIX}\w+", text)}


def symbol_violations(objects: Sequence[ObjectFile], public: set[str]) -> Iterator[str]:
    library = [file for file in objects if file.folder not in CLIENTS]
    homes = {name: file.folder for file in library for name in file.defined}
    for file in library:
        for name in sorted(file.defined):
            if not name.startswith(PREFIX):
                yield f"{file.path}: the global symbol {name} does not begin with {PREFIX}"
    for file in objects:
        for name in sorted(file.undefined & homes.keys()):
            allowed = name in public if file.folder in CLIENTS else may_use(file.folder, homes[name])
            if not allowed:
                yield f"{file.path}: {file.folder} may not use {name} from {homes[name]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(), help="the repository")
    parser.add_argument("--build", type=Path, required=True, help="the folder whose layout mirrors the repository")
    parser.add_argument("objects", type=Path, nargs="+", help="object files in the build folder")
    arguments = parser.parse_args()

    objects = [read_object(path, arguments.build) for path in arguments.objects]
    violations = [*include_violations(arguments.root), *symbol_violations(objects, public_names(arguments.root))]
    for violation in violations:
        print(violation, file=sys.stderr)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
