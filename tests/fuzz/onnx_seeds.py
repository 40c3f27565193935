"""Small ONNX models, written without the `onnx` package. The numbers are the fields of its schema."""

import struct
from pathlib import Path

FLOAT, INT64, BOOL, INT4 = 1, 7, 9, 22


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, *values):
    encoded = (value.encode() if isinstance(value, str) else value for value in values)
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for value in encoded
    )


def tensor(name, dtype, shape, data):
    return field(1, *shape) + field(2, dtype) + field(8, name) + data


def floats(name, *shape):
    count = 1
    for extent in shape:
        count *= extent
    return tensor(name, FLOAT, shape, field(9, struct.pack(f"<{count}f", *range(1, count + 1))))


def integers(name, shape, *items):
    return tensor(name, INT64, shape, field(7, *items))


def value(name, dtype=FLOAT, *shape):
    dims = field(1, *(field(2 if isinstance(extent, str) else 1, extent) for extent in shape))
    return field(1, name) + field(2, field(1, field(1, dtype) + field(2, dims)))


def attribute(name, given):
    """Bytes are a graph, and a string refers to an attribute of the function."""
    if isinstance(given, str):
        return field(1, name) + field(21, given) + field(20, 2)
    number, kind = {int: (3, 2), list: (8, 7), bytes: (6, 5)}[type(given)]
    return field(1, name) + field(number, *(given if isinstance(given, list) else [given])) + field(20, kind)


def node(operator, inputs, outputs, **attributes):
    names = field(1, *inputs.split(",")) + field(2, *outputs.split(","))
    return names + field(4, operator) + field(5, *(attribute(*item) for item in attributes.items()))


def graph(nodes, inputs, outputs, weights=()):
    return field(1, *nodes) + field(5, *weights) + field(11, *inputs) + field(12, *outputs)


def model(nodes, weights=(), shape=("n", 2), more=b"", functions=()):
    main = graph(nodes, [value("x", FLOAT, *shape)], [value("y")], weights) + more
    return field(1, 10) + field(7, main) + field(8, field(2, 21)) + field(25, *functions)


def branch(operator):
    return graph([node(operator, "x", "b")], [], [value("b")])


LOOP_BODY = graph(
    [node("Add", "v,x", "u"), node("Neg", "u", "k")],
    [value("i", INT64), value("c", BOOL), value("v")],
    [value("c", BOOL), value("u"), value("k")],
)
SCAN_BODY = graph([node("Add", "s,r", "u")], [value("s"), value("r")], [value("u"), value("u")])
FUNCTION = field(1, "F") + field(4, "a") + field(5, "b") + field(7, node("Softmax", "a", "b", axis="along"))
EXTERNAL = field(13, field(1, "location") + field(2, "w"), field(1, "offset") + field(2, "8")) + field(14, 1)
SPARSE = field(15, field(1, floats("w", 2)) + field(2, integers("", [2], 0, 3)) + field(3, 2, 2))

MODELS = [
    model(
        [node("MatMul", "x,w", "p"), node("Add", "p,b", "q"), node("Relu", "q", "y")],
        [floats("w", 2, 3), floats("b", 3)],
    ),
    model(
        [
            node("Conv", "x,w", "c", pads=[1, 1, 1, 1], group=1),
            node("BatchNormalization", "c,b,b,b,b", "n"),
            node("MaxPool", "n", "p", kernel_shape=[2, 2], strides=[2, 2]),
            node("Flatten", "p", "y"),
        ],
        [floats("w", 2, 1, 3, 3), floats("b", 2)],
        (1, 1, 4, 4),
    ),
    model(
        [node("Shape", "x", "s"), node("Gather", "s,i", "t"), node("Reshape", "x,t", "r"), node("Slice", "r,i,t", "y")],
        [integers("i", [2], 1, 0)],
    ),
    model(
        [node("If", "c", "y", then_branch=branch("Neg"), else_branch=branch("Exp"))],
        [tensor("c", BOOL, [], field(5, 1))],
    ),
    model([node("Loop", "n,,x", "z,y", body=LOOP_BODY)], [integers("n", [], 3)]),
    model([node("Scan", "w,x", "z,y", body=SCAN_BODY, num_scan_inputs=1, scan_output_axes=[1])], [floats("w", 2)]),
    model(
        [
            node("SplitToSequence", "x", "l"),
            node("SequenceInsert", "l,x", "m"),
            node("ConcatFromSequence", "m", "y", axis=0),
        ]
    ),
    model([node("F", "x", "t", along=0), node("F", "t", "y")], functions=[FUNCTION + field(11, attribute("along", 1))]),
    model([node("DequantizeLinear", "q,s", "y")], [tensor("q", INT4, [3], field(9, b"\x8f\x07")), floats("s")]),
    model([node("Add", "x,w", "y")], [tensor("w", FLOAT, [2], EXTERNAL)]),
    model([node("Mul", "x,w", "y")], more=SPARSE),
    (Path(__file__).parents[2] / "examples/data/digits.onnx").read_bytes(),
]
