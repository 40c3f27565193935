"""A model in several .safetensors files, written by the safetensors package, and its index."""

import json
import os
import re

import ndengine as nd
import numpy as np
import pytest
from safetensors.numpy import save_file

ARRAYS = {f"layers.{i}.é": np.arange(i, dtype=np.float32) + i for i in (3, 0, 10, 2, 7)}
PLACES = {name: f"model-0000{1 + i % 2}-of-00002.safetensors" for i, name in enumerate(ARRAYS)}


def write_index(path, places, **more):
    path.write_text(json.dumps({"metadata": {"total_size": 88}, "weight_map": places, **more}, indent=2))
    return path


@pytest.fixture
def index(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for shard in set(PLACES.values()):
        save_file({name: a for name, a in ARRAYS.items() if PLACES[name] == shard}, folder / shard, {"format": "pt"})
    return write_index(folder / "model.safetensors.index.json", PLACES)


def assert_whole(loaded):
    assert [(name, a.tolist()) for name, a in loaded.items()] == [(name, a.tolist()) for name, a in ARRAYS.items()]


@pytest.mark.parametrize("mmap", [False, True])
def test_one_dict_in_the_order_of_the_index(index, monkeypatch, device, mmap):
    n_descriptors = len(os.listdir("/proc/self/fd"))
    loaded = nd.load(index, mmap=mmap)
    assert len(os.listdir("/proc/self/fd")) == n_descriptors
    assert_whole(loaded)
    assert {a.read_only for a in loaded.values()} == {mmap}

    monkeypatch.chdir(index.parent)
    with nd.open_file(index.name, mmap=mmap, device=device) as file:
        monkeypatch.chdir("/")
        assert (file.format, file.metadata) == ("safetensors", {"format": "pt"})
        assert_whole(file)


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"\n\n{json.dumps(json.loads(text), ensure_ascii=False, separators=(',', ':'))}\n".encode(),
        lambda text: json.dumps(
            {"settings": [{"bits": 4.5, "on": None, "range": [-np.inf, np.inf, np.nan]}] * 10_000, **json.loads(text)}
        ).encode(),
        lambda text: text.replace("{", '{"huge": [1e999, -1e999, 18446744073709551616],', 1).encode(),
    ],
)
def test_the_index_as_other_tools_write_it(index, spell):
    index.write_bytes(spell(index.read_text()))
    assert_whole(nd.load(index))


def test_links_as_in_hugging_faces_cache(index, tmp_path):
    snapshot = tmp_path / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for number, path in enumerate(list(index.parent.iterdir())):
        path.rename(tmp_path / "blobs" / str(number))
        (snapshot / path.name).symlink_to(f"../../blobs/{number}")
    assert_whole(nd.load(snapshot / index.name))


def test_a_shard_must_be_within_the_folder(index, tmp_path):
    (tmp_path / "model2").mkdir()
    (index.parent / "..sub").mkdir()
    for path in (tmp_path / "w", tmp_path / "model2" / "w", index.parent / "..sub" / "w.."):
        save_file({"a": np.ones(1)}, path)
    (index.parent / "link").symlink_to("../model2/w")
    (index.parent / "up").symlink_to("..")
    for shard in ("../w", "../missing", str(tmp_path / "w"), "..sub/../../w", "..", "link", "up/w"):
        with pytest.raises(ValueError, match=f"shard '{re.escape(shard)}': .* outside the index's folder"):
            nd.load(write_index(index, {"a": shard}))
    assert nd.load(write_index(index, {"a": "./..sub/w.."}))["a"].tolist() == [1]


def test_bad_shards(index):
    first, second = sorted(set(PLACES.values()))
    (index.parent / second).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ValueError, match=f"shard '{second}': .*Git LFS pointer"):
        nd.load(index)
    (index.parent / second).unlink()
    with pytest.raises(FileNotFoundError, match=f"shard '{second}'"):
        nd.load(index)
    with pytest.raises(ValueError, match=f"shard '{first}': it lacks the array 'bias'"):
        nd.load(write_index(index, {"bias": first}))
    with pytest.raises(ValueError, match=r"it is not \.safetensors"):
        nd.load(write_index(index, {"a": index.name}))
    with pytest.raises(ValueError, match="only from its path"):
        nd.load(index.read_bytes())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"architectures": ["Llama"], "eps": NaN}', 'JSON text without the "weight_map"'),
        (b'{"model": {"weight_map": {}}}', 'JSON text without the "weight_map"'),
        (b'{"weight_map": {"a": 1}}', "array 'a': its shard's name is not a string"),
        (b'{"weight_map": {"a": "b"', "the index of shards: expected .* at its end"),
        (b'{"weight_map": {}, "a": ' + b"[" * 100_000, "nesting is over the limit"),
        (b'```json\n{"weight_map": {}}\n```', 'wrong magic "```json'),
        ('{"weight_map": {}}'.encode("utf-16"), "UTF-16 text"),
        (b'{"weight_map": {"layers.3.\\u00e9": "$", "layers.3.\\u00e9": "$"}}', "is repeated"),
    ],
    ids=range(8),
)
def test_bad_indexes(index, text, cause):
    index.write_bytes(text.replace(b"$", min(PLACES.values()).encode()))
    with pytest.raises(ValueError, match=cause):
        nd.load(index)
