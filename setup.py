"""Has the Makefile build the extension, so that there is one description of how the library is compiled."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

BUILT = "build/pip/python/site/ndengine/_core.so"
LAPACK = "build/pip/python/site/ndengine/libndengine_lapack.so"
# As python/extension/interpreter.h decides.
HAS_STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


def version() -> str:
    header = Path("include/ndengine/version.h").read_text(encoding="utf-8")
    return ".".join(re.findall(r"#define NDE_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header))


def make(*arguments: str) -> None:
    if not shutil.which("make"):
        raise CompileError("ndengine needs GNU make; on Debian or Ubuntu: apt-get install make")
    # Conda's compilers set BUILD to a platform's name, and CFLAGS without -O would lose the optimiser.
    settings = ["BUILD=build", "PYTHON_BUILD=build/pip", "SANITIZE=", f"PYTHON={shlex.quote(sys.executable)}"]
    if "CFLAGS" in os.environ:
        settings.append(f"CFLAGS=-O2 {os.environ['CFLAGS']}")
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL")}
    if subprocess.run(["make", "--silent", *settings, *arguments], env=environment, check=False).returncode != 0:
        raise CompileError("ndengine could not be built; the reason is above")


class BuildWithMake(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        make("has-python-libraries")
        make(f"--jobs={len(os.sched_getaffinity(0))}", BUILT)
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        # One that was built for another Python would be packed too.
        for stale in target.parent.glob("*.so"):
            stale.unlink()
        shutil.copy(BUILT, target)
        make(LAPACK)
        if Path(LAPACK).exists():
            shutil.copy(LAPACK, target.parent)
        if not self.debug and shutil.which("strip"):
            subprocess.run(["strip", "--strip-debug", target], check=True)


setup(
    version=version(),
    ext_modules=[Extension("ndengine._core", sources=[], py_limited_api=HAS_STABLE_ABI)],
    cmdclass={"build_ext": BuildWithMake},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if HAS_STABLE_ABI else {},
)
