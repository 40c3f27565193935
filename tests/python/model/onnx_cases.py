"""The node cases of the `onnx` package whose inputs and outputs are plain numeric tensors: 1,930 in onnx 1.24.

Those that draw random numbers, which no other generator can match, and those that decode image files are not counted.

As a program it prints the counts, and the refusals by cause:  python tests/python/model/onnx_cases.py [WORD...]
With --seeds FOLDER it writes the small ones there, for the fuzzer.
The package takes half a minute to make the cases, so they are kept in NDE_CASES_CACHE, or else under build/.
"""

import os
import pickle
import re
import sys
import warnings
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import ndengine as nd
import numpy as np
import onnx


class Case(NamedTuple):
    name: str
    model: bytes
    data_sets: list
    rtol: float
    atol: float


# These cases' own values are further from the exact ones than their tolerance allows, and than ours are: the first two
# have 1.9e-7 for 0, and the last is off by up to 4.9e-4 where we are by 4.0e-4. They get that much room.
ROUGH = {"test_dft_inverse": 1e-6, "test_dft_inverse_opset19": 1e-6, "test_attention_4d_causal_fp16_expanded": 5e-4}


def is_plain(value):
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf" and value.dtype.isbuiltin == 1


def is_counted(case):
    graph = case.model.graph
    return (
        not re.search("bernoulli|training_dropout|image_decoder", case.name)
        and all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))
        and all(is_plain(value) for data_set in case.data_sets for values in data_set for value in values)
    )


def generate():
    from onnx.backend.test.case.node import collect_testcases

    np.random.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        made = collect_testcases(None)
    return [
        (case.name, case.model.SerializeToString(), case.data_sets, case.rtol, case.atol)
        for case in made
        if is_counted(case)
    ]


@cache
def cases():
    folder = Path(os.environ.get("NDE_CASES_CACHE") or Path(__file__).parents[3] / "build/python")
    path = folder / f"onnx-{onnx.__version__}-node-cases.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(generate()))
        partial.replace(path)
    return [Case(*fields) for fields in pickle.loads(path.read_bytes())]


def check(case, **options):
    """Raises NotImplementedError for a refusal, and anything else for a wrong answer."""
    model = nd.Model.load(case.model, **options)
    for inputs, expected in case.data_sets:
        outputs = model.run({tensor.name: value for tensor, value in zip(model.inputs, inputs, strict=True)})
        for tensor, output, reference in zip(model.outputs, outputs, expected, strict=True):
            got, want = np.asarray(nd.asarray(output, device="cpu")), np.asarray(reference)
            assert (got.dtype, got.shape) == (want.dtype, want.shape), (
                f"{tensor.name} is {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
            )
            if want.dtype.kind == "f":
                np.testing.assert_allclose(
                    got, want, rtol=case.rtol, atol=ROUGH.get(case.name, case.atol), err_msg=tensor.name
                )
            else:
                np.testing.assert_array_equal(got, want, err_msg=tensor.name)


def causes_in(refusal):
    return {re.sub(r" \(\d+ times\)$", "", cause) for cause in str(refusal).split("not supported: ")[-1].split("; ")}


def write_seeds(folder):
    """Small integer inputs are stored, since they are shapes and axes, which a fuzzer should change."""
    folder.mkdir(parents=True, exist_ok=True)
    for case in cases():
        model = onnx.load_from_string(case.model)
        for declared, value in zip(model.graph.input, case.data_sets[0][0], strict=True):
            if value.size <= 8 or (value.dtype.kind != "f" and value.size <= 64):
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))
        if model.ByteSize() <= 4096:
            (folder / case.name).write_bytes(model.SerializeToString())


def main(words):
    if words[:1] == ["--seeds"]:
        return write_seeds(Path(words[1]))
    counts, refused = Counter(), defaultdict(list)
    for case in cases():
        if words and not any(word in case.name for word in words):
            continue
        try:
            check(case)
            counts["rough" if case.name in ROUGH else "right"] += 1
        except NotImplementedError as refusal:
            counts["refused"] += 1
            for cause in causes_in(refusal):
                refused[cause].append(case.name)
        except Exception as error:
            counts["wrong"] += 1
            print(f"WRONG {case.name}: {type(error).__name__}: {' '.join(str(error).split())[:240]}")
    for cause, names in sorted(refused.items(), key=lambda item: -len(item[1])):
        print(f"{len(names):4} {cause}   ({names[0]})")
    print(
        f"{counts.total()} cases:",
        ", ".join(f"{counts[kind]} {kind}" for kind in ("right", "rough", "refused", "wrong")),
    )
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
