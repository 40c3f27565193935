"""The comparisons pass additions and fail breaks, on a small library and a small package."""

import contextlib
import io
import subprocess
import tempfile
import types
import unittest
from pathlib import Path

import check_c_interface
import check_python_names

HEADER = """
typedef __SIZE_TYPE__ size_t;
typedef struct nde_handle nde_handle;
typedef struct nde_config { size_t size; int threads; short grain; } nde_config;
typedef struct nde_pair { int first, second; } nde_pair;
typedef int (*nde_callback)(void *context);
enum { NDE_RED = 1, NDE_GREEN = 2 };
#define NDE_OPEN (-2)
#define NDE_TWICE(x) (2 * (x))
"""
SOURCE = """
#include <lib/lib.h>
struct nde_handle { int hidden; };
int nde_open(nde_handle *h, nde_config *c, nde_pair *p, nde_callback f) { return h->hidden; }
int nde_size(int dtype) { return dtype; }
"""

# What is replaced, by what, and part of the complaint if there must be one.
C_CASES = [
    ("int nde_size(", "int nde_new(void) { return 7; } int nde_size(", None),
    ("NDE_GREEN = 2", "NDE_GREEN = 2, NDE_BLUE = 3", None),
    ("short grain;", "short grain; long limit;", None),
    ("int hidden;", "double other; long hidden;", None),
    ("int nde_size(", "int nde_bytes(", "nde_size"),
    ("int nde_size(int", "int nde_size(long", "nde_size"),
    ("int nde_size(int", "int nde_size(int more, int", "nde_size"),
    ("int nde_size(", "float nde_size(", "nde_size"),
    ("nde_handle *h, nde_config *c", "nde_config *c, nde_handle *h", "nde_open"),
    ("(void *context)", "(void *context, int more)", "nde_callback"),
    ("int threads;", "long limit; int threads;", "nde_config.threads"),
    ("short grain;", "short grain; short in_the_padding;", "in_the_padding"),
    ("short grain;", "int grain; long limit;", "nde_config.grain"),
    ("int threads;", "int workers;", "nde_config.threads"),
    ("first, second;", "first, second, third;", "nde_pair"),
    ("NDE_GREEN = 2", "NDE_GREEN = 3", "NDE_GREEN = 2"),
    ("(-2)", "(-3)", "NDE_OPEN = -2"),
    ("NDE_TWICE(x)", "NDE_TWICE(x, y)", "NDE_TWICE"),
]


class CInterface(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "lib").mkdir()
        self.assertEqual(self.check(record=True), (True, ""))

    def check(self, old="", new="", debugging="-g", record=False):
        self.assertIn(old, HEADER + SOURCE)
        (self.folder / "lib/lib.h").write_text(HEADER.replace(old, new))
        (self.folder / "lib.c").write_text(SOURCE.replace(old, new))
        subprocess.run(
            ["cc", debugging, "-shared", "-fPIC", "-I.", "lib.c", "-o", "lib.so"], cwd=self.folder, check=True
        )
        with contextlib.redirect_stdout(io.StringIO()) as output:
            passed = check_c_interface.run(
                self.folder / "lib", self.folder / "lib.so", self.folder, self.folder, record
            )
        return passed, output.getvalue()

    def test_changes(self):
        for old, new, complaint in C_CASES:
            with self.subTest(new):
                passed, output = self.check(old, new)
                self.assertEqual(passed, complaint is None, output)
                self.assertIn(complaint or "", output)

    def test_a_library_without_types_fails(self):
        passed, output = self.check(debugging="-g0")
        self.assertFalse(passed)
        self.assertIn("debugging information", output)


PACKAGE = """
def take(x, /, indices, *, axis=None): ...
def _helper(): ...
class Array:
    def __add__(self, other, /): ...
    def item(self): ...
"""
PYTHON_CASES = [
    ("def _helper", "def new_name", []),
    ("def _helper(): ...", "", []),
    ("axis=None", "axis=None, mode='raise'", []),
    ("x, /, indices, *,", "y, indices=0,", []),
    ("def take", "def pick", ["take is gone"]),
    ("def item", "def _item", ["Array.item is gone"]),
    ("__add__", "__sub__", ["Array.__add__ is gone"]),
    ("axis=None", "axis=0", ["take no longer takes :axis=None"]),
    ("axis=None", "axis=None, mode", ["take now requires :mode"]),
    ("/, indices,", "indices, /,", ["take no longer takes 1:indices", "take now requires 1"]),
    ("indices, *,", "*, indices,", ["take no longer takes 1:indices", "take now requires :indices"]),
]


def names_of(source):
    package = types.ModuleType("package")
    exec(source, vars(package))
    return check_python_names.public_names(package, "package")


class PythonNames(unittest.TestCase):
    def test_changes(self):
        for old, new, complaints in PYTHON_CASES:
            with self.subTest(new):
                self.assertIn(old, PACKAGE)
                found = names_of(PACKAGE.replace(old, new))
                self.assertEqual(list(check_python_names.breaks(names_of(PACKAGE), found)), complaints)
