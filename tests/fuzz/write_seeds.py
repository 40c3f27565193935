"""Writes small sound files for the fuzz targets to start from, in a folder for each format."""

import json
import struct
import sys
import zipfile
from pathlib import Path

from onnx_seeds import MODELS

V1, V2, V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA


def npy(descr, shape, n_bytes, fortran_order=False, version=1):
    header = repr({"descr": descr, "fortran_order": fortran_order, "shape": shape}).encode() + b" \n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(n_bytes))


def shape(*extents):
    return struct.pack(f"<i{len(extents)}q", len(extents), *extents)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def params(records, names):
    spelled = b"".join(struct.pack("<Q", len(name)) + name for name in names)
    return struct.pack("<3Q", 0x112, 0, len(records)) + b"".join(records) + struct.pack("<Q", len(names)) + spelled


def safetensors(header, n_bytes):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(range(n_bytes))


def tensor(dtype, extents, start, end):
    return {"dtype": dtype, "shape": extents, "data_offsets": [start, end]}


NPY = [
    npy("<f4", (2,), 8),
    npy(">i2", (2, 3), 12, fortran_order=True, version=2),
    npy("|b1", (), 1, version=3),
    npy(">u8", (0, 4), 0),
    npy("|O", (1,), 4),
    npy("<V2", (2,), 4),
    npy(">f16", (1,), 16),
]
RECORDS = [
    words(1, 2, 1, 0, 3) + b"ab",
    words(V1) + shape(1) + words(2, 1, 0, 7),
    words(V2, 0) + shape(1, 2) + words(1, 0, 8, 7),
    words(V3, 0) + shape() + words(1, 0, 7) + b"\2",
    words(V3, 0) + shape(2, -1),
    words(V2, 1) + shape(1, 1) + shape(3, 1) + words(1, 0, 4, 6) + shape(1) + words(7, 2, 0),
    words(V2, 2) + shape(1) + shape(1, 2) + words(1, 0, 4, 4) + shape(2) + words(4) + shape(1) + words(7, 0, 1, 1),
    words(V2, 2) + shape(0) + shape(1 << 30, 2) + words(1, 0, 4, 6) + shape(0) + words(6) + shape(0),
]


def graph(*nodes):
    """For fuzz_graph.c, which supplies the tensors."""
    nodes = [{"dtype": "float32", "shape": [2, 2], "kind": "operator", **node} for node in nodes]
    return json.dumps({"version": 1, "nodes": nodes, "outputs": [len(nodes) - 1]}, separators=(",", ":")).encode()


X = {"kind": "input", "name": "x"}
ONE = "0x3ff0000000000000"
CSR = {"layout": "csr", "shape": [2, 2], "row_axes": 1, "values": "v", "indices": "i", "starts": "s"}
ROWS = {"layout": "row_sparse", "shape": [2, 2], "row_axes": 1, "values": "w", "indices": "i"}
VIEW = {"tensor": "w", "offset": 2, "shape": [2, 2], "strides": [-2, 1]}
GRAPHS = [
    graph(X, {"kind": "parameter", "name_hex": "ff", "value": {"tensor": "w"}}, {"op": "matmul", "inputs": [0, 1]}),
    graph(X, {"op": "add", "inputs": [0, {"float64": ONE}]}, {"op": "alias", "name": "y", "inputs": [1]}),
    graph(X, {"op": "where", "inputs": [{"bool": True}, 0, {"int64": 1}]}),
    graph({**X, "sparse": True}, {"op": "sum", "inputs": [0], "attributes": {"axes": [], "dtype": None}}),
    graph({**X, "shape": [None, 2]}, {"op": "reshape", "inputs": [0], "attributes": {"shape": [-1, 2]}}),
    graph(X, {"op": "getitem", "inputs": [0], "attributes": {"index": [2, 0, 2, 1]}}),
    *(
        graph({"kind": "constant", "value": v}, {"kind": "constant", "value": {"same_as": 0}})
        for v in (CSR, ROWS, VIEW)
    ),
]
SEEDS = {
    "graph": GRAPHS,
    "npy": NPY,
    "params": [params(RECORDS[:3], []), *(params([record, RECORDS[0]], [b"arg:a", b"\0"]) for record in RECORDS)],
    "safetensors": [
        safetensors({"a": tensor("U8", [1], 0, 1), "\xe9\0": tensor("BF16", [2, 1], 1, 5)}, 5),
        safetensors({"__metadata__": {"k": "v\n", "": ""}, "b": tensor("BOOL", [], 0, 1)}, 1),
        json.dumps({"metadata": {"total_size": 1, "more": [{}, 0.5]}, "weight_map": {"a": "1", "b": "../2"}}).encode(),
        safetensors({"__metadata__": None, "e": tensor("F64", [0], 0, 0), "f": tensor("F8_E5M2", [1], 0, 1)}, 1),
    ],
    "npz": [],
    "onnx": MODELS,
}


def write_archive(path, method, is_zip64):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in [("a.npy", NPY[0]), ("\xe9.npy", NPY[1]), ("o", NPY[4]), ("a", NPY[5])]:
            member = zipfile.ZipInfo(name)
            member.compress_type = method
            with archive.open(member, "w", force_zip64=is_zip64) as stream:
                stream.write(content)


def integers(extents, *items):
    return npy("|i1", extents, 0) + bytes(items)


COMPRESSED = {"indptr": integers((3,), 0, 1, 2), "indices": integers((2,), 1, 0)}
SCIPY = [
    (b"csr", {"data": integers((2,), 7, 8), **COMPRESSED}),
    (b"csc", {"data": integers((2,), 7, 8), **COMPRESSED}),
    (b"bsr", {"data": integers((2, 1, 1), 7, 8), **COMPRESSED}),
    (b"dia", {"data": integers((1, 2), 7, 8), "offsets": integers((1,), 1)}),
    (b"coo", {"data": integers((1,), 7), "row": integers((1,), 1), "col": integers((1,), 0)}),
    (b"coo", {"data": integers((1,), 7), "coords": integers((2, 1), 1, 0)}),
]


def write_scipy(path, format, parts):
    members = {"format": npy("|S3", (), 0) + format, "shape": npy("<i8", (2,), 0) + struct.pack("<2q", 2, 2), **parts}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def symbol(operator, inputs, attributes):
    """Its inputs are "x", zeros "z", and the weights that fuzz_mxnet.c has."""
    names = "x1234rz"
    nodes = [{"op": "null", "name": name} for name in names]
    nodes[-1] = {"op": "_zeros", "name": "z", "param": {"shape": "(1,0,2)"}}
    given = dict(pair.split("=") for pair in attributes.split())
    nodes.append({"op": operator, "name": "y", "attrs": given, "inputs": [[names.index(i), 0] for i in inputs]})
    whole = {"nodes": nodes, "heads": [[len(names), 0, 0]], "attrs": {"mxnet_version": ["int", 1]}}
    return json.dumps(whole, separators=(",", ":")).encode()


WINDOW = "kernel=(2,2) stride=(1,2) pad=(1,0)"
MXNET_CALLS = [
    ("FullyConnected", "x21", "num_hidden=2 flatten=False"),
    ("Convolution", "x41", f"{WINDOW} num_filter=2 num_group=1 dilate=(1,1)"),
    ("Deconvolution", "x4", f"{WINDOW} num_filter=2 adj=(0,1) target_shape=(0,0)"),
    ("Pooling", "x", f"{WINDOW} pool_type=avg pooling_convention=full global_pool=0"),
    ("UpSampling", "x", "scale=2 sample_type=nearest num_filter=2"),
    ("_contrib_BilinearResize2D", "x", "height=3 width=1"),
    ("_contrib_AdaptiveAvgPooling2D", "x", "output_size=(1,3)"),
    ("BatchNorm", "x1111", "axis=2 eps=1e-3 fix_gamma=1"),
    ("LayerNorm", "x11", "axis=0"),
    ("L2Normalization", "x", "mode=spatial"),
    ("LRN", "x", "nsize=3"),
    ("LeakyReLU", "x1", "act_type=prelu"),
    ("SoftmaxOutput", "xx", "multi_output=0"),
    ("Embedding", "x2", "input_dim=2 output_dim=2"),
    ("RNN", "xrz", "mode=gru state_size=2 num_layers=1 state_outputs=1"),
    ("RNN", "xrz", "mode=rnn_relu state_size=2 num_layers=3 bidirectional=0"),
    ("Reshape", "x", "shape=(-4,1,-1,0,-3,-2) reverse=0"),
    ("transpose", "x", "axes=(1,-2)"),
    ("slice", "x", "begin=(None,1) end=(1,None) step=(1,-1)"),
    ("slice_like", "x3", "axes=(0,-1)"),
    ("split", "x", "num_outputs=2 axis=1 squeeze_axis=1"),
    ("Concat", "x2x", "dim=0"),
    ("Pad", "x", "mode=edge pad_width=(0,0,1,2)"),
    ("broadcast_like", "x4", "lhs_axes=(0,) rhs_axes=(3,)"),
    ("broadcast_axis", "x", "axis=(0,1) size=(2,0)"),
    ("repeat", "x", "repeats=2 axis=1"),
    ("take", "3x", "axis=1 mode=wrap"),
    ("pick", "x2", "axis=1 keepdims=0"),
    ("one_hot", "x", "depth=3 dtype=int8"),
    ("SequenceReverse", "x1", "use_sequence_length=1 axis=0"),
    ("SequenceMask", "x1", "use_sequence_length=1 value=-inf"),
    ("_arange", "", "start=1 stop=4.5 step=1 repeat=2"),
    ("_rmod_scalar", "x", "scalar=1e9 is_int=1"),
    ("where", "1x2", ""),
    ("sum", "x", "axis=(0,-1) exclude=1"),
    ("dot", "x3", "transpose_b=1"),
]
SEEDS["mxnet"] = [symbol(*call) for call in MXNET_CALLS]


def main():
    root = Path(sys.argv[1])
    for kind, seeds in SEEDS.items():
        (root / kind).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (root / kind / str(number)).write_bytes(seed)
    write_archive(root / "npz/stored", zipfile.ZIP_STORED, is_zip64=True)
    write_archive(root / "npz/deflated", zipfile.ZIP_DEFLATED, is_zip64=False)
    write_archive(root / "npz/bzip2", zipfile.ZIP_BZIP2, is_zip64=False)
    for number, (format, parts) in enumerate(SCIPY):
        write_scipy(root / f"npz/scipy-{number}", format, parts)


if __name__ == "__main__":
    main()
