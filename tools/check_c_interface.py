"""Compares a shared library and its headers with a baseline. Additions pass; removals and changes fail.

libabigail compares the functions and the types that they reach. A list of facts covers what only breaks sources, or
what it does not see: headers, macros, the values of constants, and the names of types and members.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

ABI, FACTS = "functions.abi", "c_facts.txt"
COMPILER = shlex.split(os.environ.get("CC", "cc"))
ABIDW = shlex.split(
    "abidw --exported-interfaces-only --drop-undefined-syms --no-architecture --no-corpus-path"
    " --no-comp-dir-path --no-show-locs --no-elf-needed --no-parameter-names --short-locs --type-id-style hash"
)
IMPLIED_ATTRIBUTES = {"mangled-name", "visibility", "access"}
NOT_INTERFACE = re.compile(r"NDE_VERSION_(MAJOR|MINOR|PATCH)|\w+_|NDE_HOST_TYPE\w+")
INTEGER_MACRO = re.compile(r"\(?-?(\d+|U?INT\d+_M(IN|AX))\)?")


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def header_facts(headers: Path, scratch: Path) -> Iterator[str]:
    names = [f"{headers.name}/{path.name}" for path in sorted(headers.glob("*.h"))]
    yield from (f"header {name}" for name in names)

    includes = "".join(f"#include <{name}>\n" for name in names)
    compile_c = [*COMPILER, f"-I{headers.parent}", "-x", "c", "-"]
    code = output_of(*compile_c, "-E", "-P", given=includes)
    constants = set(re.findall(r"\bNDE_\w+", code))
    macros = output_of(*compile_c, "-E", "-dM", given=includes)
    for name, parameters, body in re.findall(r"#define (NDE_\w+)(\(.*?\))? ?(.*)", macros):
        if NOT_INTERFACE.fullmatch(name):
            continue
        if not parameters and INTEGER_MACRO.fullmatch(body):
            constants.add(name)
        else:
            yield f"macro {name}{re.sub(r'[a-z_0-9]+', '_', parameters)}"

    prints = "".join(f'printf("constant {name} = %lld\\n", (long long){name});\n' for name in constants)
    output_of(*compile_c, "-o", scratch / "constants", given=f"#include <stdio.h>\n{includes}int main() {{{prints}}}")
    yield from output_of(scratch / "constants").splitlines()


def keep_public_types(corpus: ElementTree.Element, header_text: str) -> None:
    """Leaves one unit, in a fixed order, with what the functions reach if only the headers' structs have members.

    abidw's own --drop-private-types goes by a file's base name, so it takes src/ndarray/exec/array.h for public.
    """
    public = set(re.findall(r"struct (\w+) \{", header_text))
    units = corpus.findall("abi-instr")
    types = {node.attrib["id"]: node for unit in units for node in unit if "id" in node.attrib}
    functions = {node.get("elf-symbol-id", ""): node for unit in units for node in unit}
    kept = [functions[name] for name in sorted(functions) if name]
    for node in kept:  # which grows
        if node.tag == "class-decl" and node.attrib["name"] not in public:
            node.attrib.pop("size-in-bits", None)
            node.set("is-declaration-only", "yes")
            node[:] = []
        kept += [types.pop(used) for part in node.iter() if (used := part.get("type-id", "")) in types]
    for unit in units:
        corpus.remove(unit)
    ElementTree.SubElement(corpus, "abi-instr", {"address-size": "64"}).extend(kept)
    for node in corpus.iter():
        node.attrib = {key: value for key, value in node.attrib.items() if key not in IMPLIED_ATTRIBUTES}


def type_facts(corpus: ElementTree.Element, header_text: str) -> Iterator[str]:
    types = {node.get("id"): node for node in corpus.iter()}

    def spelled(user: ElementTree.Element) -> str:
        node = types[user.attrib["type-id"]]
        if node.tag == "class-decl":
            return "struct"
        if node.tag == "pointer-type-def":
            return f"{spelled(node)} *"
        if node.tag == "qualified-type-def":
            return f"{spelled(node)} const"
        if node.tag == "array-type-def":
            return spelled(node) + "".join(f"[{axis.get('length')}]" for axis in node)
        if node.tag == "function-type":
            return f"{spelled(node[-1])} ({', '.join(map(spelled, node[:-1]))})"
        return node.get("name", node.tag)

    public = set(re.findall(r"\bnde_\w+", header_text))
    for typedef in corpus.iter("typedef-decl"):
        if typedef.get("name") in public:
            yield f"type {typedef.get('name')}: {spelled(typedef)}"
    for struct in corpus.iter("class-decl"):
        for member in struct.findall("data-member"):
            offset = int(member.attrib["layout-offset-in-bits"]) // 8
            # The members of an anonymous union count as the struct's own.
            fields = [member[0]] if member[0].get("name") else types[member[0].attrib["type-id"]].iter("var-decl")
            for field in fields:
                yield f"member {struct.get('name')}.{field.get('name')} at {offset}: {spelled(field)}"


def hide_growth(corpus: ElementTree.Element, baseline: ElementTree.Element) -> None:
    """A struct that begins with its size may gain members past its old end. Its old padding may hold anything."""
    sized = (struct for struct in baseline.iter("class-decl") if len(struct) and struct[0][0].get("name") == "size")
    old_bits = {struct.attrib["name"]: int(struct.attrib["size-in-bits"]) for struct in sized}
    for struct in corpus.iter("class-decl"):
        end = old_bits.get(struct.attrib["name"])
        if end and int(struct.get("size-in-bits", 0)) > end:
            struct[:] = [member for member in struct if int(member.attrib["layout-offset-in-bits"]) < end]
            struct.set("size-in-bits", str(end))


def write_corpus(corpus: ElementTree.Element, path: Path) -> None:
    ElementTree.indent(corpus, space=" ")
    path.write_text(ElementTree.tostring(corpus, encoding="unicode") + "\n", encoding="utf-8")


def run(headers: Path, library: Path, baseline: Path, scratch: Path, record: bool) -> bool:
    corpus = ElementTree.fromstring(output_of(*ABIDW, library))
    header_text = "".join(path.read_text(encoding="utf-8") for path in headers.glob("*.h"))
    keep_public_types(corpus, header_text)
    described = {node.get("elf-symbol-id") for node in corpus.iter("function-decl")}
    if undescribed := sorted({node.attrib["name"] for node in corpus.iter("elf-symbol")} - described):
        print(f"{library} lacks debugging information (-g) for {len(undescribed)} symbols, such as {undescribed[0]}")
        return False
    facts = {*header_facts(headers, scratch), *type_facts(corpus, header_text)}
    if record:
        write_corpus(corpus, baseline / ABI)
        (baseline / FACTS).write_text("".join(f"{fact}\n" for fact in sorted(facts)), encoding="utf-8")
        return True

    promised = set((baseline / FACTS).read_text(encoding="utf-8").splitlines())
    for fact in sorted(promised - facts):
        print(f"no longer true: {fact}")
    hide_growth(corpus, ElementTree.parse(baseline / ABI).getroot())
    write_corpus(corpus, scratch / "now")
    abidiff = ["abidiff", "--no-added-syms", "--no-default-suppression", str(baseline / ABI), str(scratch / "now")]
    compared = subprocess.run(abidiff, stdout=subprocess.PIPE, text=True, check=False)
    if compared.returncode != 0:
        print(f"{compared.stdout}abidiff gave status {compared.returncode}")
    return compared.returncode == 0 and promised <= facts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", type=Path, help="the folder of public headers")
    parser.add_argument("library", type=Path, help="built with -g")
    parser.add_argument("baseline", type=Path, help=f"the folder of {ABI} and {FACTS}")
    parser.add_argument("--record", action="store_true", help="write the baseline")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return (
            0 if run(arguments.headers, arguments.library, arguments.baseline, Path(scratch), arguments.record) else 1
        )


if __name__ == "__main__":
    sys.exit(main())
