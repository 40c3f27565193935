"""Runs the layering check on a tiny project, sound and then with one fault at a time."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKER = Path(__file__).resolve().parents[2] / "tools" / "check_layers.py"

SOUND_PROJECT = {
    "include/ndengine/api.h": "/* Built on nde_low. */ int nde_add(void);",
    "src/base/low.h": "int nde_low(void);",
    "src/base/low.c": '#include "low.h"\n#include <ndengine/api.h>\nint nde_low(void) { return 1; }',
    "src/cpu/backend.h": "",
    "src/cpu/backend.c": "#include <stdlib.h>\nint nde_loop(void) { return rand(); }",
    "src/cpu/map/map.c": "int nde_map(void) { return 2; }",
    "src/graph/add.c": '#include "base/low.h"\nint nde_add(void) { return nde_low(); }',
    "examples/demo.c": "#include <ndengine/api.h>\nint main(void) { return nde_add(); }",
}


def calling(name):
    return f"int {name}(void); int nde_caller(void) {{ return {name}(); }}"


FAULTS = [
    ("src/base/bad.h", '\n#include "cpu/backend.h"', "src/base/bad.h:2: src/base may not include src/cpu/backend.h"),
    ("src/cuda/jit/bad.h", '#include "../../cpu/backend.h"', "src/cuda/jit may not include src/cpu/backend.h"),
    ("include/ndengine/bad.h", "#include <base/low.h>", "include/ndengine may not include src/base/low.h"),
    ("bench/bad.h", '#include "../src/base/low.h"', "bench may not include src/base/low.h"),
    ("src/cpu/simd/bad.h", '#include "cpu/backend.h"', "src/cpu/simd may not include src/cpu/backend.h"),
    ("src/cpu/sort/bad.c", calling("nde_map"), "src/cpu/sort may not use nde_map from src/cpu/map"),
    ("src/cpu/misc/bad.h", "", "src/cpu/misc is in no layer"),
    ("src/misc/bad.h", "", "src/misc is in no layer"),
    ("src/base/bad.c", calling("nde_add"), "src/base may not use nde_add from src/graph"),
    ("src/cuda/jit/bad.c", calling("nde_loop"), "src/cuda/jit may not use nde_loop from src/cpu"),
    ("examples/bad.c", calling("nde_low"), "examples may not use nde_low from src/base"),
    ("src/cpu/simd/bad.c", "int counter;", "the global symbol counter does not begin with nde_"),
]


def check(files):
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text + "\n")
        objects = {name: Path("build", name).with_suffix(".o") for name in files if name.endswith(".c")}
        for name, target in objects.items():
            Path(root, target).parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cc", "-Iinclude", "-Isrc", "-c", name, "-o", target], cwd=root, check=True)
        command = [sys.executable, CHECKER, "--build", "build", *objects.values()]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)


class CheckLayersTest(unittest.TestCase):
    def test_sound_project_passes(self):
        result = check(SOUND_PROJECT)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_each_fault_is_named(self):
        for name, text, message in FAULTS:
            with self.subTest(message):
                result = check({**SOUND_PROJECT, name: text})
                self.assertEqual(result.returncode, 1)
                self.assertIn(message, result.stderr)
                self.assertEqual(len(result.stderr.splitlines()), 1)
