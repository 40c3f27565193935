"""Random graphs, with branches and loops, give NumPy's answers whatever the order of nodes and the passes."""

import ndengine as nd
import numpy as np
import pytest
from onnx.helper import make_node as node
from onnx_models import load, make_graph, make_model, to_numpy

UNARY = {"Neg": np.negative, "Abs": np.abs, "Identity": np.copy, "Dropout": np.copy, "Transpose": np.transpose}
BINARY = {"Sub": np.subtract, "Max": np.maximum, "Min": np.minimum}


class Maker:
    """`values` has a function for each name that may be used, from the inputs' values to its own."""

    def __init__(self, seed):
        self.random, self.count = np.random.default_rng(seed), 0

    def pick(self, items):
        return [*items][self.random.integers(len(items))]

    def name(self):
        self.count += 1
        return f"t{self.count}"

    def nodes(self, values, count, depth):
        made = [self.node(values, depth) for _ in range(count)]
        self.random.shuffle(made)
        return made

    def inner(self, values, depth, inputs=(), outputs=()):
        values = dict(values)
        nodes = self.nodes(values, 3, depth + 1)
        result = self.pick([*values][-5:])
        return make_graph(nodes, inputs, [*outputs, result]), values[result]

    def node(self, values, depth):
        operator = self.pick([*UNARY, *BINARY, *(["If", "Loop"] if depth < 2 else [])])
        a, b, out = self.pick(values), self.pick(values), self.name()
        first, second = values[a], values[b]
        if operator in UNARY:
            values[out] = lambda given: UNARY[operator](first(given))
            return node(operator, [a], [out])
        if operator in BINARY:
            values[out] = lambda given: BINARY[operator](first(given), second(given))
            return node(operator, [a, b], [out])
        if operator == "If":
            (then, yes), (otherwise, no) = self.inner(values, depth), self.inner(values, depth)
            values[out] = lambda given: (yes if given["c"] else no)(given)
            return node("If", ["c"], [out], then_branch=then, else_branch=otherwise)
        turn, go, carried = self.name(), self.name(), self.name()
        body, step = self.inner(values | {carried: lambda given: given[carried]}, depth, [turn, go, carried], [go])
        values[out] = lambda given: step(given | {carried: step(given | {carried: first(given)})})
        return node("Loop", ["two", "", a], [out], body=body)


@pytest.mark.parametrize("seed", range(40))
def test_random_model(seed):
    maker = Maker(seed)
    x, w, v = maker.random.integers(-9, 9, (3, 3, 3)).astype(np.float32)
    values = {name: lambda given, name=name: given[name] for name in "xwv"}
    nodes = maker.nodes(values, 16, 0)
    outputs, inner = ([maker.pick(values) for _ in range(4)] for _ in range(2))
    proto = make_model(nodes, ["x", "c"], outputs, {"w": w, "v": v, "two": np.array(2)})
    for disabled in ((), maker.pick(nd.Model.passes), "all"):
        model = load(proto, disabled_passes=disabled)
        for c, stored in ((True, w), (False, w), (True, x + 1)):
            if stored is not w:
                model.parameters["w"][...] = stored
            got = to_numpy(model.run(x=x, c=c) + model.with_outputs(inner).run(x=x, c=c))
            want = [values[name]({"x": x, "c": c, "w": stored, "v": v}) for name in outputs + inner]
            np.testing.assert_array_equal(got, want)
