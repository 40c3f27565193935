"""Adds to a repaired wheel the licences of what it carries, from the Debian packages that those came from."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Compiled in, where auditwheel cannot see them.
BUILT_IN = {"libdlpack-dev": "DLPack's header", "libnanopb-dev": "nanopb", "libonnx-dev": "ONNX's schema"}
COMMON_LICENCES = Path("/usr/share/common-licenses")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def package_of(library: Path) -> str:
    """auditwheel has put a hash in the library's name."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name, count=1)
    return output_of("dpkg-query", "--search", f"*/{name}").split(":")[0]


def write_notices(folder: Path, contents: list[tuple[str, str]]) -> None:
    folder.mkdir(parents=True)
    lines = ["What this wheel carries, and the source package of each, which `apt-get source` fetches.", ""]
    for package, content in sorted(contents):
        notice = Path("/usr/share/doc", package, "copyright")
        shutil.copy(notice, folder / f"{package}.txt")
        for licence in COMMON_LICENCES.iterdir():
            if str(licence) in notice.read_text(encoding="utf-8"):
                shutil.copy(licence, folder)
        source = output_of("dpkg-query", "--show", "--showformat=${source:Package}=${source:Version}\n", package)
        lines.append(f"{content}: {source.split()[0]}; see {package}.txt")
    (folder / "README.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("destination", type=Path, help="the folder for the new wheel")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        output_of(sys.executable, "-m", "wheel", "unpack", "--dest", temporary, options.wheel)
        (root,) = Path(temporary).iterdir()
        (metadata,) = root.glob("*.dist-info")
        libraries = list(root.glob("*.libs/*"))
        if not any("openblas" in library.name for library in libraries):
            sys.exit("The wheel has no OpenBLAS, which linalg needs: apt-get install libopenblas-pthread-dev")
        bundled = [(package_of(library), library.name) for library in libraries]
        write_notices(metadata / "licenses" / "bundled", [*bundled, *BUILT_IN.items()])
        options.destination.mkdir(exist_ok=True)
        print(output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", options.destination, root), end="")


if __name__ == "__main__":
    main()
